"""A pipeline for Kubeflow or Vertex AI, both of whose steps run on CPUs. Run this file to compile it.

The second step's image needs kubectl and trimtab, and on Vertex also gcloud with gke-gcloud-auth-plugin.
"""

from kfp import compiler, dsl

# Applying, and not creating, lets a retried step wait for the same job.
SUBMIT = """
set -e
if [ -n "$3" ]; then gcloud container clusters get-credentials "$3" --location "$4"; fi
kubectl apply -f - <<END
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: "$1"}
spec:
  gpu: {chips: 8}
  work: {expectedRuntime: 10h}
  checkpoint: {path: "$2/checkpoints"}
  template: {spec: {containers: [{name: trainer, image: example/train, args: ["--data=$2/data"]}]}}
END
trimtab wait "$1"
"""


def prepare(folder: str) -> dsl.ContainerSpec:
    return dsl.ContainerSpec(image="example/prepare", args=["--output", folder])


def train(name: str, folder: str, cluster: str, location: str) -> dsl.ContainerSpec:
    return dsl.ContainerSpec(
        image="example/submit", command=["sh", "-c", SUBMIT, "sh"], args=[name, folder, cluster, location]
    )


def training(name: str, folder: str, cluster: str = "", location: str = "") -> None:
    """Vertex runs outside the cluster, so there give the GKE cluster and its location."""
    prepared = dsl.container_component(prepare)(folder=folder).set_cpu_request("8")
    dsl.container_component(train)(name=name, folder=folder, cluster=cluster, location=location).after(prepared)


if __name__ == "__main__":
    compiler.Compiler().compile(dsl.pipeline(training), "training.yaml")
