# Dask's settings for the scheduler, the workers and every client. Name this file in DASK_CONFIG.
distributed:
  # Whoever can talk to a scheduler can run code on its workers, so every side must show a certificate.
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: /etc/distmodels/tls/ca.crt
      scheduler: &identity
        cert: /etc/distmodels/tls/tls.crt
        key: /etc/distmodels/tls/tls.key
      worker: *identity
      client: *identity
  # Dask's web pages ask for no certificate, and show its logs.
  scheduler:
    http:
      routes: [distributed.http.health]
  worker:
    http:
      routes: [distributed.http.health]
  nanny:
    pre-spawn-environ:
      # The default returns freed memory so eagerly that every NumPy temporary is faulted in afresh.
      MALLOC_TRIM_THRESHOLD_: 67108864
