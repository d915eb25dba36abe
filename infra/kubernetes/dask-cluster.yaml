# Needs the Dask operator, the secret distmodels-tls, and the image under a name that your nodes can pull.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: distmodels
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext: &unprivileged
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: scheduler
          image: &image localhost/distmodels:0.1.0
          args: [dask, scheduler, --protocol, tls, --host, $(POD_IP), --port, "8786", --no-dashboard]
          env:
            - &settings { name: DASK_CONFIG, value: /etc/distmodels/dask.yaml }
            - &address
              name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
          ports: # the operator looks for these names
            - { name: tcp-comm, containerPort: 8786, protocol: TCP }
            - { name: http-dashboard, containerPort: 8787, protocol: TCP }
          readinessProbe:
            httpGet: { port: http-dashboard, path: /health }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
          securityContext: &confined
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - &tls-mount { name: tls, mountPath: /etc/distmodels/tls, readOnly: true }
      volumes:
        - &tls
          name: tls
          secret: { secretName: distmodels-tls, defaultMode: 288 } # 0440
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: distmodels
        dask.org/component: scheduler
      ports:
        - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
        - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
  worker:
    replicas: 4
    spec:
      automountServiceAccountToken: false
      securityContext: *unprivileged
      containers:
        - name: worker
          image: *image
          # Dask takes its memory limit from the container's.
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --host, $(POD_IP), --nthreads, "2", --no-dashboard]
          env:
            - *settings
            - *address
            # The operator would fill in a tcp:// address.
            - { name: DASK_SCHEDULER_ADDRESS, value: "tls://distmodels-scheduler:8786" }
          envFrom:
            - secretRef: { name: distmodels-storage, optional: true }
          resources:
            requests: { cpu: "2", memory: 8Gi }
            limits: { memory: 8Gi }
          securityContext: *confined
          volumeMounts:
            - *tls-mount
            - { name: data, mountPath: /data }
      volumes:
        - *tls
        - name: data
          persistentVolumeClaim: { claimName: distmodels-data }
