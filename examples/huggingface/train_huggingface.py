"""The Hugging Face Trainer, teaching a tiny GPT-2 to count. Launch it with torchrun and TrainingArguments' flags."""

import json
import os
import signal
import threading
from pathlib import Path
from typing import Any

import torch
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    HfArgumentParser,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)

VOCABULARY, LENGTH = 64, 16


class SaveOnSigterm(TrainerCallback):
    """Unlike enable_jit_checkpoint, this makes all ranks save the same step when only one node is signalled."""

    def __init__(self) -> None:
        self.terminated = threading.Event()

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self.terminated.set())
        if state.is_local_process_zero:
            print(f"starting at step {state.global_step} on {args.world_size} processes", flush=True)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        votes = torch.tensor(int(self.terminated.is_set()), device=args.device)
        if args.world_size > 1:
            torch.distributed.all_reduce(votes)
        if votes:
            control.should_save = control.should_training_stop = True


def last_complete_checkpoint(folder: str) -> str | None:
    """resume_from_checkpoint=True would take the newest even if it was cut short, and fail if there is none."""
    for each in sorted(Path(folder).glob("checkpoint-*"), key=lambda path: -int(path.name.split("-")[1])):
        try:
            json.loads((each / "trainer_state.json").read_text())  # written last
        except (FileNotFoundError, ValueError):
            continue
        return str(each)
    return None


def counting(size: int, seed: int) -> list[dict[str, torch.Tensor]]:
    starts, strides = torch.randint(VOCABULARY, (2, size, 1), generator=torch.Generator().manual_seed(seed))
    rows = (starts + (strides % 4 + 1) * torch.arange(LENGTH)) % VOCABULARY
    return [{"input_ids": row, "labels": row} for row in rows]


def refuse_to_waste_gpus() -> None:
    """PyTorch falls back to the CPU if it finds no driver. Only the sandbox's GPUs are meant to be missing."""
    if os.environ.get("TRIMTAB_ACCELERATOR") == "gpu" and "SANDBOX_ACCELERATOR" not in os.environ:
        raise SystemExit("PyTorch finds no GPU. Use a CUDA image, with /usr/local/nvidia/lib64 in LD_LIBRARY_PATH.")


def main() -> None:
    parser = HfArgumentParser(TrainingArguments)
    # Trimtab reads the step from the progress bar.
    parser.set_defaults(disable_tqdm=False, ddp_find_unused_parameters=False)
    if not torch.cuda.is_available():
        refuse_to_waste_gpus()
        parser.set_defaults(use_cpu=True)
        os.environ["ACCELERATE_TORCH_DEVICE"] = "cpu"  # a resume cannot load onto its default, "cpu:0"
    (arguments,) = parser.parse_args_into_dataclasses()

    set_seed(arguments.seed)
    shape = {"vocab_size": VOCABULARY, "n_positions": LENGTH, "n_embd": 32, "n_layer": 1, "n_head": 2}
    # Dropout draws on each rank, so with it the loss would depend on their number.
    config = GPT2Config(**shape, embd_pdrop=0.0, attn_pdrop=0.0, resid_pdrop=0.0, bos_token_id=0, eos_token_id=0)
    trainer = Trainer(
        model=GPT2LMHeadModel(config),
        args=arguments,
        train_dataset=counting(4096, seed=0),
        eval_dataset=counting(64, seed=1),
        callbacks=[SaveOnSigterm()],
    )
    trainer.train(resume_from_checkpoint=last_complete_checkpoint(arguments.output_dir))

    step = trainer.state.global_step
    if step >= trainer.state.max_steps:
        trainer.accelerator.print(f"step {step} loss {trainer.evaluate()['eval_loss']:.8f}", flush=True)
    trainer.accelerator.print(f"saved and stopped at step {step}", flush=True)


if __name__ == "__main__":
    main()
