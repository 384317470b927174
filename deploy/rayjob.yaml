# A campaign on Kubernetes, with KubeRay 1.7:  kubectl apply -f deploy/rayjob.yaml
# Build the image from deploy/Dockerfile, and put the configs and their files in inputs/ on the volume claim
# `dynamice`. Results go to runs/ there, and stay when the cluster is shut down. Only the head mounts the volume.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: dynamice
spec:
  entrypoint: dynamice run /data/inputs --out /data/runs
  shutdownAfterJobFinishes: true
  backoffLimit: 2  # a new attempt resumes
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "1", disable-usage-stats: "true"}  # with one sampler, work starts at once
      template:
        spec:
          securityContext: {fsGroup: 100}  # the group of the image's user
          containers:
            - name: head
              image: YOUR_IMAGE
              resources:
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts: [{name: data, mountPath: /data}]
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: dynamice}
    workerGroupSpecs:
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 16
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: YOUR_IMAGE
                resources:
                  limits: {cpu: "16", memory: 16Gi}
