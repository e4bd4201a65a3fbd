# Two replicas: one owns each task and the other stands by. Build the image from the Dockerfile, and
# create the secret with the keys kafka-password, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
#
# Apply the whole folder, since rules.yml holds the alerts. If your Prometheus selects monitors and
# rules by a label, add it to the ServiceMonitor and the PrometheusRule.
apiVersion: v1
kind: ConfigMap
metadata:
  name: streameval
data:
  streameval.toml: |
    state = "s3://my-bucket/streameval"
    max_disk = "16GiB"

    [kafka]
    brokers = "kafka:9093"

    [kafka.properties]
    "security.protocol" = "SASL_SSL"
    "sasl.mechanism" = "SCRAM-SHA-512"
    "sasl.username" = "streameval"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streameval
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: streameval }
  template:
    metadata:
      labels: { app.kubernetes.io/name: streameval }
    spec:
      # Time to store the last checkpoint.
      terminationGracePeriodSeconds: 130
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: streameval
          image: streameval:0.1.0
          args: [run, --config, /etc/streameval/streameval.toml]
          ports:
            - { name: http, containerPort: 9464 }
          env:
            - { name: TMPDIR, value: /var/lib/streameval }
            - { name: AWS_REGION, value: us-east-1 }
            - name: STREAMEVAL_KAFKA__PROPERTIES__SASL_PASSWORD
              valueFrom:
                secretKeyRef: { name: streameval, key: kafka-password }
            - name: AWS_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: { name: streameval, key: AWS_ACCESS_KEY_ID }
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: { name: streameval, key: AWS_SECRET_ACCESS_KEY }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 2Gi }
            # max_memory defaults to three quarters of this.
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/streameval, readOnly: true }
            - { name: ids, mountPath: /var/lib/streameval }
      volumes:
        - { name: config, configMap: { name: streameval } }
        # Each pod's own copy of the ids beyond max_memory, and each checkpoint until it is uploaded.
        # It needs twice max_disk and three times max_memory. The lasting copy is in the bucket.
        - name: ids
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                resources:
                  requests: { storage: 40Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: streameval
  labels: { app.kubernetes.io/name: streameval }
spec:
  clusterIP: None
  # A replica that is catching up must still be scraped, to say so.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: streameval }
  ports:
    - { name: http, port: 9464, targetPort: http }
---
# The job takes the Service's name, which is the one that the rules expect.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: streameval
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: streameval }
  endpoints:
    # Without honorLabels, a pod's own `version` label would replace the model's.
    - { port: http, interval: 15s, honorLabels: true }
