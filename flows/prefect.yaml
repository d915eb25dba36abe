# prefect --no-prompt deploy --all --prefect-file flows/prefect.yaml
#
# The DISTMODELS_ variables are read once, when you deploy. Paths must be absolute, or URLs without credentials.
name: distmodels

# The flows come with the installed package, so a Prefect worker has no code to fetch.
pull: []

definitions:
  work_pool: &work_pool
    name: distmodels
  # A run that comes due while the last one is still going is cancelled, not queued.
  no_overlap: &no_overlap
    limit: 1
    collision_strategy: CANCEL_NEW

deployments:
  - name: retrain
    description: Train on the corpus as it is now, starting from the current version.
    entrypoint: distmodels.flows.training.train_flow
    work_pool: *work_pool
    concurrency_limit: *no_overlap
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    parameters:
      corpus: "{{ $DISTMODELS_CORPUS }}"
      out: "{{ $DISTMODELS_OUT }}"
      config: # any setting of docs/configuration.md
        models: [lsa, lda, swivel]
        cluster:
          scheduler: "{{ $DISTMODELS_SCHEDULER }}"

  - name: apply-new-files
    description: Run the files that have arrived through the current version.
    entrypoint: distmodels.flows.applying.apply_flow
    work_pool: *work_pool
    concurrency_limit: *no_overlap
    schedules:
      - cron: "30 * * * *"
        timezone: UTC
    parameters:
      out: "{{ $DISTMODELS_OUT }}"
      source: "{{ $DISTMODELS_INCOMING }}"
      dest: "{{ $DISTMODELS_APPLIED }}"
      settings:
        cluster:
          scheduler: "{{ $DISTMODELS_SCHEDULER }}"
