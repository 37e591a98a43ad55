"""Training by Hugging Face's Trainer and by Lightning. A forward pass takes 10 s."""

import tempfile

import lightning
import torch
import transformers
from own import Slow, SlowRows, case, count, mlp, sgd, spend, table
from torch.utils.data import DataLoader


def train_with_trainer(rows, collate=None, **options):
    class Counted(transformers.GPT2LMHeadModel):
        def forward(self, input_ids, labels):
            spend(10)
            if self.training:
                count(len(input_ids), input_ids.numel())
            return super().forward(input_ids=input_ids, labels=labels)

    config = transformers.GPT2Config(vocab_size=11, n_positions=16, n_embd=4, n_layer=1, n_head=1)
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"report_to": [], "save_strategy": "no", "disable_tqdm": True, "use_cpu": True}
        sizes = {"per_device_train_batch_size": 4, "per_device_eval_batch_size": 4, "num_train_epochs": 3}
        arguments = transformers.TrainingArguments(folder, **quiet, **sizes, **options)
        data = {"train_dataset": rows, "eval_dataset": rows[:8], "data_collator": collate}
        transformers.Trainer(Counted(config), arguments, **data).train()


def texts(lengths):
    return [dict.fromkeys(("input_ids", "labels"), torch.randint(1, 11, (length,))) for length in lengths]


@case
def trainer_with_accumulation():
    train_with_trainer(texts([16] * 52), gradient_accumulation_steps=2, eval_strategy="epoch")


@case
def trainer_with_padding_and_short_batches():
    def pad(rows):
        ids = torch.nn.utils.rnn.pad_sequence([row["input_ids"] for row in rows], batch_first=True)
        return {"input_ids": ids, "labels": ids}

    options = {"eval_strategy": "steps", "eval_steps": 2, "gradient_checkpointing": True}
    train_with_trainer(texts([*range(5, 16)] * 2), pad, gradient_accumulation_steps=4, **options)


@case
def trainer_with_one_step_in_an_epoch():
    train_with_trainer(texts([16] * 8), gradient_accumulation_steps=2, eval_strategy="epoch", max_steps=6)


def fit(module, *loaders, **options):
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar"), False)
    lightning.Trainer(max_epochs=3, accelerator="cpu", **quiet, **options).fit(module, *loaders)


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.encoder, self.head, self.loss = Slow(), torch.nn.Linear(3, 3), torch.nn.CrossEntropyLoss()

    def training_step(self, batch):
        count(len(batch[0]))
        return self.validation_step(batch)

    def validation_step(self, batch):
        return self.loss(self.head(self.encoder(batch[0])), batch[1])

    def configure_optimizers(self):
        return sgd(self)


@case
def lightning_with_validation():
    fit(Classifier(), DataLoader(SlowRows(20), 8), DataLoader(SlowRows(8), 4))


@case
def lightning_with_accumulation():
    fit(Classifier(), table(rows=36), table(), accumulate_grad_batches=2, val_check_interval=3)


@case
def lightning_gan():
    class Gan(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.generator, self.critic, self.automatic_optimization = mlp(5), mlp(1), False

        def training_step(self, batch):
            real = batch[0]
            count(len(real))
            for optimizer, is_critic in zip(self.optimizers(), (False, True), strict=True):
                with self.toggled_optimizer(optimizer):
                    loss = self.critic(self.generator(torch.randn_like(real))).mean()
                    self.manual_backward(loss - self.critic(real).mean() if is_critic else loss)
                    optimizer.step()

        def configure_optimizers(self):
            return [sgd(self.generator), sgd(self.critic)]

    fit(Gan(), table())
