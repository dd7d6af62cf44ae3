# Checks a model every hour, and pushes the gauges to a Pushgateway.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tipover
spec:
  schedule: "0 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 1800
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: tipover
              # An image of your own, with tipover, curl, and the model with its sources.
              image: registry.example/tipover-models
              env:
                - {name: PUSHGATEWAY, value: "http://pushgateway:9091"}
              command:
                - sh
                - -c
                # The gauges are pushed whatever the verdict. A model that cannot be read is `unknown`.
                - >-
                  tipover check model.ron --format prometheus |
                  curl --fail --silent --show-error --request PUT --data-binary @- "$PUSHGATEWAY/metrics/job/tipover"
