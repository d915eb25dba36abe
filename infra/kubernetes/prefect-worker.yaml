# Runs the flows, each as a client of the Dask cluster. The secret distmodels-prefect holds PREFECT_API_URL, and
# PREFECT_API_AUTH_STRING or PREFECT_API_KEY.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: distmodels-prefect-worker
spec:
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: distmodels-prefect-worker
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: localhost/distmodels:0.1.0
          args: [prefect, worker, start, --pool, distmodels, --type, process, --install-policy, never]
          env:
            - { name: DASK_CONFIG, value: /etc/distmodels/dask.yaml }
          envFrom:
            - secretRef: { name: distmodels-prefect }
            - secretRef: { name: distmodels-storage, optional: true }
          resources:
            requests: { cpu: "1", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tls, mountPath: /etc/distmodels/tls, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: tls
          secret: { secretName: distmodels-tls, defaultMode: 288 } # 0440
        - name: data
          persistentVolumeClaim: { claimName: distmodels-data }
