# NOT RUN: written from MaxText's source, and never started. Its images and bucket are placeholders.
apiVersion: trimtab.dev/v1alpha1
kind: TrainingJob
metadata: {name: maxtext}
spec:
  framework: JAX
  gpu: {chips: 16, minChips: 8}
  tpu: {chips: 16}
  model: {name: llama3.1-8b, parameters: 8B, precision: bf16}
  work: {steps: 20000, tokensPerStep: 131072, globalBatchSize: 64}
  # Set the interval to what checkpoint_period steps take.
  checkpoint: {path: gs://example-bucket/maxtext, interval: 10m, saveTime: 2m, portable: true}
  template:
    spec:
      containers:
      - name: trainer
        image: example/maxtext:cuda
        command: [python3, -m, maxtext.trainers.pre_train.train, src/maxtext/configs/base.yml]
        args:
        - hardware=$(TRIMTAB_ACCELERATOR)
        - model_name=llama3.1-8b
        - dataset_type=synthetic
        - steps=20000
        - max_target_length=2048
        - per_device_batch_size=$(TRIMTAB_BATCH_PER_CHIP)
        # It resumes from the last checkpoint under the same directory and run name.
        - base_output_directory=$(TRIMTAB_CHECKPOINT_PATH)
        - run_name=llama
        - checkpoint_period=200
        - max_num_checkpoints_to_keep=2
        - enable_autocheckpoint=true  # also save on SIGTERM
  overrides:
  - accelerators: [tpu]
    template: {spec: {containers: [{name: trainer, image: example/maxtext:tpu}]}}
