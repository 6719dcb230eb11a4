"""pyseg's models and optimisers in PyTorch, on its fused attention and fused AdamW."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyseg.models.model import Model
from pyseg.models.punctuator import Punctuator
from pyseg.models.shared.loss import Batch
from pyseg.models.shared.marks import DISTANCES, LOSS_WEIGHTS, clause_distances
from pyseg.models.shared.recipe import Settings
from pyseg.models.shared.transformer import Transformer
from pyseg.nn.attention import rotary_tables
from pyseg_kernels import Array
from pyseg_kernels.reference import optimizers
from pyseg_kernels.reference.embedding import bigram_hash
from pyseg_kernels.threads import thread_count

torch.set_num_threads(thread_count())
warnings.filterwarnings("ignore", module="torch")


class TorchTagger(nn.Module):
    """Takes ids [B, T], and gives the encoder's output and the logits."""

    def __init__(self, model: Model, device: str = "cpu") -> None:
        super().__init__()
        self.device = device
        assert isinstance(model.system, Transformer)
        self.a = a = model.system
        # The shipped kind of network, as opposed to BERT: pre-norm, rotary, with bigrams.
        self.punctuator = a if isinstance(a, Punctuator) else None
        weights = {name: torch.tensor(value) for name, value in model.weights.items()}
        self.parts: dict[str, Any] = {}
        for name, value in weights.items():
            path, _, kind = name.rpartition(".")
            if kind == "table":
                part = nn.Embedding.from_pretrained(value, freeze=False, sparse=True)
            elif kind == "taps":
                # As a channels-last image, which needs no transposing and is faster than Conv1d.
                part = nn.Conv2d(
                    a.width,
                    a.width,
                    (1, len(value)),
                    padding=(0, len(value) // 2),
                    groups=a.width,
                    bias=False,
                )
                part.weight.data = value.T[:, None, None].contiguous()
            elif kind in ("weight", "gain"):
                if kind == "weight":
                    part = nn.Linear(*value.shape, device="meta")
                else:
                    part = nn.LayerNorm(a.width, a.eps)
                part.weight = nn.Parameter(value.t().contiguous())
                part.bias = nn.Parameter(weights[f"{path}.bias"])
            else:
                continue
            self.parts[path.removeprefix("encoder.")] = part
        self.registered = nn.ModuleList(self.parts.values()).to(device)
        tables = rotary_tables(a.max_length, a.width // a.heads)
        cos, sin = (torch.tensor(table[:, 1::2]) for table in tables)
        self.turns = torch.stack([cos, sin], -1)[:, None, None].to(device)

    def send(self, x: Array) -> Tensor:
        return torch.from_numpy(x).to(self.device, non_blocking=True)

    def embed(self, host_ids: Array) -> Tensor:
        ids = self.send(host_ids)
        x = self.parts["embeddings.characters"](ids)
        if not self.punctuator:
            positions = torch.arange(ids.shape[1], device=ids.device)
            return x + self.parts["embeddings.positions"](positions)
        hashed = bigram_hash(ids[:, :-1], ids[:, 1:], self.punctuator.bigram_buckets)
        pairs = torch.stack([functional.pad(hashed, (1, 0)), functional.pad(hashed, (0, 1))], 2)
        bigrams = self.parts["embeddings.bigrams.embedding"](pairs).flatten(2)
        return x + self.parts["embeddings.bigrams.projection"](bigrams)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        a, parts = self.a, self.parts
        h = functional.dropout(parts["embeddings.norm"](x), a.dropout, self.training)
        for i in range(a.layers):
            for name, f in (("attention", self._attention), ("feed_forward", self._feed_forward)):
                update = functional.dropout(f(f"blocks.{i}.{name}", h), a.dropout, self.training)
                x = (x if self.punctuator else h) + update
                h = parts[f"blocks.{i}.{name}_norm"](x)
        return h, parts["head"](h)

    def _attention(self, path: str, h: Tensor) -> Tensor:
        qkv = self.parts[f"{path}.qkv"](h).unflatten(2, (3, self.a.heads, -1))
        if self.punctuator:
            qk, v = qkv.split([2, 1], dim=2)
            turned = self._rotated(qk.float().unflatten(4, (-1, 2)))
            parts = (*turned.flatten(4).to(v.dtype).unbind(2), v.squeeze(2))
        else:
            parts = qkv.unbind(2)
        mixed = functional.scaled_dot_product_attention(*(part.transpose(1, 2) for part in parts))
        return self.parts[f"{path}.out"](mixed.transpose(1, 2).flatten(2))

    def _rotated(self, pairs: Tensor) -> Tensor:
        """Complex numbers are the faster way when eager, but the compiler cannot fuse them."""
        turns = self.turns[: pairs.shape[1]]
        if not torch.compiler.is_compiling():
            turned = torch.view_as_complex(pairs) * torch.view_as_complex(turns)
            return torch.view_as_real(turned)
        a, b = pairs.unbind(-1)
        cos, sin = turns.unbind(-1)
        return torch.stack([a * cos - b * sin, b * cos + a * sin], -1)

    def _feed_forward(self, path: str, h: Tensor) -> Tensor:
        if self.punctuator:
            image = h[:, None].permute(0, 3, 1, 2)  # [B, T, C] -> [B, C, 1, T]
            h = self.parts[f"{path}.convolution"](image).permute(0, 2, 3, 1).squeeze(1)
        return self.parts[f"{path}.down"](functional.gelu(self.parts[f"{path}.up"](h)))


def settings_against(precision: str) -> list[str]:
    settings = ["fp32", "fp32, oneDNN"]
    if precision == "int8":
        settings += ["int8", "bf16"] if has_bf16() else ["int8"]
    return settings


def predictor(model: Model, setting: str) -> Callable[[Array], Array]:
    """ids -> logits. oneDNN packs the weights once, which beats MKL on some processors."""
    from torch.utils.mkldnn import MkldnnLinear  # only now that its warnings are filtered

    tagger = TorchTagger(model).eval()
    for name, part in tagger.parts.items():
        if isinstance(part, nn.Linear) and setting == "fp32, oneDNN":
            tagger.parts[name] = MkldnnLinear(part, torch.float32)
        elif isinstance(part, nn.Linear) and setting == "int8":
            tagger.parts[name] = torch.ao.quantization.quantize_dynamic(nn.Sequential(part))
    if setting == "bf16":
        tagger.registered.to(torch.bfloat16)

    @torch.inference_mode()
    def predict(ids: Array) -> Array:
        return tagger(tagger.embed(ids))[1].float().numpy()

    return predict


def has_bf16() -> bool:
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


class FloatMuon(torch.optim.Optimizer):
    """Muon in fp32. PyTorch's own multiplies in bf16, which some processors emulate slowly."""

    @torch.no_grad()
    def step(self) -> None:
        (group,), (a, b, c) = self.param_groups, optimizers.NEWTON_SCHULZ
        for weight in group["params"]:
            mean = self.state[weight].setdefault("mean", torch.zeros_like(weight))
            mean.lerp_(weight.grad, 1 - optimizers.MUON_MOMENTUM)
            x = weight.grad.lerp(mean, optimizers.MUON_MOMENTUM)
            tall = x.shape[0] > x.shape[1]
            x = (x.T if tall else x) / (x.norm() + optimizers.EPS)
            for _ in range(5):
                gram = x @ x.T
                x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
            weight.mul_(1 - group["lr"] * group["decay"])
            weight.sub_(x.T if tall else x, alpha=group["lr"] * optimizers.muon_gain(weight.shape))


def _summed_by_row(grad: Tensor, on_host: bool) -> tuple[Tensor, Tensor]:
    """A sparse gradient's rows, with each row's whole gradient in just one of its places.

    On a GPU, coalescing would make the host wait for the number of rows. So as in pyseg's kernel,
    one occurrence of each row collects the sum, and the others are left as zeros.
    """
    if on_host:
        grad = grad.coalesce()
        return grad.indices()[0], grad.values()
    rows = grad._indices()[0]
    values = grad._values()
    holders = torch.empty(len(grad), dtype=torch.int64, device=rows.device)
    holders[rows] = torch.arange(len(rows), device=rows.device)
    return rows, torch.zeros_like(values).index_add_(0, holders[rows], values)


class TorchTrainer:
    """pyseg's `Trainer`, for batches of equal lengths."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        bf16: bool = False,
        compiled: bool = False,
        device: str = "cpu",
    ) -> None:
        self.tagger, self.settings, self.bf16 = TorchTagger(model, device), settings, bf16
        self.outputs = model.outputs
        self.body = torch.compile(self.tagger) if compiled else self.tagger
        self.distance_heads = [
            nn.Linear(self.tagger.a.width, DISTANCES).to(device)
            for _ in range(2 * (settings.distance_weight > 0))
        ]
        parts = self.tagger.parts
        self.tables = {
            p.weight: torch.zeros(len(p.weight), device=device)
            for p in parts.values()
            if isinstance(p, nn.Embedding)
        }
        matrices = {
            name: part.weight for name, part in parts.items() if isinstance(part, nn.Linear)
        }
        muon = [
            matrices.pop(name)
            for name in list(matrices)
            if settings.muon and name.startswith("blocks.")
        ]
        others = set(self.tagger.parameters()) - {*self.tables, *muon, *matrices.values()}
        head_parameters = [p for head in self.distance_heads for p in head.parameters()]
        groups = [
            {"params": list(matrices.values()), "weight_decay": settings.weight_decay},
            {"params": [*others, *head_parameters], "weight_decay": 0},
        ]
        self.optimizers = [
            torch.optim.AdamW(
                groups, settings.learning_rate, (optimizers.BETA1, optimizers.BETA2), fused=True
            )
        ]
        if muon and not (muon[0].is_cuda or has_bf16()):
            self.optimizers.append(
                FloatMuon(muon, {"lr": settings.learning_rate, "decay": settings.weight_decay})
            )
        elif muon:
            self.optimizers.append(
                torch.optim.Muon(
                    muon,
                    settings.learning_rate,
                    settings.weight_decay,
                    adjust_lr_fn="match_rms_adamw",
                )
            )

    def step(self, batch: Batch) -> float:
        return float(self.queue_step(batch))

    def queue_step(self, batch: Batch) -> Tensor:
        def loss_of(logits: Tensor, targets: Array) -> Tensor:
            summed = functional.cross_entropy(
                logits.flatten(0, 1), self.tagger.send(targets), ignore_index=-1, reduction="sum"
            )
            return summed / int((batch.targets["mark"] >= 0).sum())

        device_type = self.tagger.device.partition(":")[0]
        ids = batch.ids.reshape(len(batch.lengths), -1)  # [N] -> [B, T]
        with torch.autocast(device_type, torch.bfloat16, enabled=self.bf16):
            h, logits = self.body(self.tagger.embed(ids))
            losses = {
                name: loss_of(logits[..., columns], batch.targets[name])
                for name, columns in self.outputs.items()
            }
            total: Any = sum(LOSS_WEIGHTS[name] * loss for name, loss in losses.items())
            distances = clause_distances(batch.targets["mark"])
            for head, targets in zip(self.distance_heads, distances, strict=False):
                total = total + self.settings.distance_weight * loss_of(head(h), targets)
        total.backward()
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        for table, square in self.tables.items():
            self._adagrad(table.data, table.grad, square)
            table.grad = None
        return losses["mark"].detach()

    def _adagrad(self, table: Tensor, grad: Tensor, square: Tensor) -> None:
        rate = self.settings.embedding_rate
        rows, values = _summed_by_row(grad, on_host=self.tagger.device == "cpu")
        square.index_add_(0, rows, values.square().mean(1))
        update = values / (square[rows, None].sqrt() + optimizers.EPS)
        table.index_add_(0, rows, update, alpha=-rate)
