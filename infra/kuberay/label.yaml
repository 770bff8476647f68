# Labels papers on CPU pods. The claim pagefork-data must be ReadWriteMany.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: pagefork-label
spec:
  entrypoint: pagefork label /data/arxiv -o /data/pages
  backoffLimit: 3  # a new cluster resumes the work
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: head
              image: pagefork-label
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              resources:
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts: [{name: data, mountPath: /data}]
          volumes: [{name: data, persistentVolumeClaim: {claimName: pagefork-data}}]
    workerGroupSpecs:
      - groupName: cpu
        replicas: 8
        minReplicas: 8
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
            containers:
              - name: worker
                image: pagefork-label
                securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
                resources:
                  limits: {cpu: "32", memory: 128Gi}
                volumeMounts: [{name: data, mountPath: /data}]
            volumes: [{name: data, persistentVolumeClaim: {claimName: pagefork-data}}]
