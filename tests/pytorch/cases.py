"""Functions of PyTorch, and their inputs. One whose name begins with `refused` must be."""

from types import SimpleNamespace

import torch
import torchvision
from torch import nn
from torch._higher_order_ops import scan
from torch._higher_order_ops.map import map as map_rows
from torch.nn import functional as F

torch.manual_seed(0)
R = torch.randn
X, Y, IMAGE = R(3, 4, 6), R(3, 4, 6), R(2, 4, 7, 10)
INTS = torch.tensor([[7, -7, 3, 0, -1, 12], [1, 2, -3, 4, 5, -6]])
PLACES = torch.tensor([[2, 0], [1, 2]])
FREE = torch.export.Dim.DYNAMIC


def case(*inputs, layers=(), also=(), sizes=None, trains=False, decomposes=True):
    for layer in layers:
        for name, values in layer.state_dict().items():
            if values.is_floating_point():
                values.add_(torch.rand_like(values) * (1 if "running" in name else 0.1))
    calls = [inputs, *also]
    options = {"layers": layers, "sizes": sizes, "trains": trains, "decomposes": decomposes}
    return lambda function: SimpleNamespace(function=function, calls=calls, **options)


def each(names, *operands, of=torch, **options):
    return [getattr(of, name)(*operands, **options) for name in names.split()]


@case(X)
def functions(x):
    unit, positive = x.tanh() * 0.9, x.abs() + 1.1
    odd = x / (x > 0)
    return [
        each("abs neg sign square exp exp2 expm1 sin cos atan sinh cosh asinh erf erfc", x),
        each("floor ceil round trunc frac", x * 3),
        each("asin acos atanh erfinv tan", unit),
        each("sqrt rsqrt log log2 log10 log1p reciprocal acosh lgamma", positive),
        each("isnan isinf isfinite", odd),
        torch.nan_to_num(odd, 1.0, 2.0, -3.0),
    ]


@case(X * 3)
def activations(x):
    return [
        each("relu relu6 hardtanh leaky_relu elu selu celu gelu sigmoid silu hardswish", x, of=F),
        each("hardsigmoid mish softplus logsigmoid glu hardshrink softshrink softsign", x, of=F),
        [F.elu(x, 0.5), F.celu(x, 2.0), F.gelu(x, approximate="tanh"), F.softplus(x, 2.0, 1.0)],
        [F.threshold(x, 0.5, -2.0), F.prelu(x, torch.tensor([0.1, 0.2, -1, 2])), F.normalize(x)],
    ]


@case(X, Y)
def arithmetic(x, y):
    return [
        each("add sub mul div maximum minimum atan2 fmod remainder floor_divide", x, y),
        each("eq ne lt le gt ge logical_and logical_or logical_xor", x.round(), y.round()),
        [torch.add(x, y, alpha=2), torch.rsub(x, y, alpha=3), 1 - x, 2**x, x**2, x.abs() ** y],
        [x.clamp(-0.5), x.clamp(max=0.5), x.clamp(1, -1), x.clamp(y, y + 1), x.clamp_min(0.1)],
        [torch.addcmul(x, x, y, value=2), torch.addcdiv(x, x, y.exp()), x.lerp(y, 0.3)],
        [torch.where(x > 0, x, 2), x.masked_fill(y > 0, -1.5), x.div(y, rounding_mode="trunc")],
    ]


@case(INTS, INTS.int(), INTS.to(torch.uint8), INTS > 0)
def promotion(i, j, u, b):
    return [
        [i // 2, i % -4, i.fmod(3), i.div(2, rounding_mode="trunc"), i / 2, i * 0.5, i + j, j**2],
        [u + 250, u + j, u + torch.tensor(3), u < j, u == i.to(torch.int8), i > 2.5, j.sin()],
        [b + b, b * b, b + 1, b * 1.5, ~b, b & (i > 2), b | (i < 0), b ^ (i > 3), b.sum(), ~j],
        [j.sum(1), j.cumsum(1), b.any(0), b.all(), i.clamp(0, 4), (i / 3).long(), i.type_as(j)],
    ]


@case(X)
def half_precision(x):
    h = (x * 0.01).half()
    with torch.autocast("cpu", torch.float16):
        mixed = (x.round() @ x.round().mT).float()
    return [F.rms_norm(h, (6,)).float().round(), h > 0.001, mixed]


@case(X)
def creation(x):
    return [
        [x + one for one in (torch.zeros(6), torch.ones(4, 1), torch.full((6,), 2.5))],
        [x + one for one in (torch.arange(6), torch.arange(0, 0.6, 0.1), torch.linspace(-1, 1, 6))],
        [x + one for one in (torch.eye(4, 6), x.new_ones(6), x.new_full((), 3), x.new_zeros(1))],
        [x * torch.full_like(x, 2), x + torch.ones_like(x), x + torch.arange(9, -3, -2)],
        [x.tril(), x.triu(1), x.tril(-2)],
    ]


@case(X)
def views(x):
    return [
        [x.view(-1, 8), x.mT.reshape(9, 8), x.flatten(1), x.unflatten(2, (-1, 2)), x[0].t()],
        [x[:, :1].squeeze(), x[:1, :1].squeeze((0, 2)), x.unsqueeze(-2), x.permute(2, 0, -2)],
        [x.movedim(0, 2), x[:, :1].expand(2, -1, 5, -1), x[0].expand_as(x), x.narrow(2, -4, 3)],
        [x[-1], x[:, 1:-1, ::4], x[..., -9:99], x[:, -2], x.unfold(2, 3, 2), x[0].T],
        [x.split(4, 2), x.split([1, 3], 1), x.chunk(3, 1), x.unbind(0)],
    ]


@case(X, Y)
def movement(x, y):
    return [
        [torch.cat([x, y, torch.empty(0)], -1), torch.stack([x, y], 2), x.repeat(2, 1, 2, 1)],
        [x.tile(2), x.repeat_interleave(2, 1), x.repeat_interleave(2), x.flip(0, 2), x.diff(dim=1)],
        [x.roll((1, -2), (0, 2)), x.roll(5), torch.meshgrid(x[0, 0], y[0, :, 0], indexing="xy")],
        [F.pad(x, (2, -1, 0, 1), value=3.0), F.pad(x, (3, -3), "reflect")],
        [F.pad(x, (3, 2, 1, 2), mode) for mode in ("reflect", "replicate", "circular")],
    ]


@case(X, PLACES)
def indexing(x, i):
    rows = torch.tensor([[[1, 0, 2]], [[3, 2, 1]]])
    return [
        [x[i], x[:, -i], x[i, i], x[:, i, i[0]], x[i, :, i[1]], x.index_select(2, i[0])],
        [x.gather(1, rows), F.embedding(i, x[0]), F.one_hot(i, 4)],
        [x.index_put((i[0], i[1]), x[0, 0]), x.index_put((i,), torch.tensor(1.0), True)],
        [x.scatter(1, rows, x * 2), x.scatter(1, rows, 5.0), x.scatter_add(1, rows, x)],
        [x.scatter_reduce(1, rows, -x, how, include_self=False) for how in ("amax", "mean")],
        [x.index_copy(1, i[0], x[:, 2:] * 2), x.index_add(2, i[1], x[..., :2], alpha=2)],
    ]


@case(X, Y)
def writes_through_views(x, y):
    z = x.clone()
    row, flat, turned, copied = z[1], z.view(-1), z.mT, z.mT.reshape(-1)
    kept = [z.contiguous(), z.float(), z.detach(), z.reshape(12, 6)]
    others = [
        z.view(9, 8, 1, 1).to(memory_format=torch.channels_last),
        z.mT.contiguous(),
        z.to(torch.float32, copy=True),
        z.clone(),
    ]
    z[:, 1:3, ::2] = y[:, :2, :3]
    row.mul_(2)
    turned[0, 1] += 1
    flat[-3:].zero_()
    z.chunk(2, 2)[1].relu_()
    z[y > 1] = 7
    z[:, torch.tensor([0, 3]), 1] = y[:, :2, 0]
    copied.neg_()
    with torch.no_grad():
        kept[3][5].fill_(3)
    return [one + 1 for one in (z, row, flat, turned, copied, *kept, *others)]


@case(X)
def reductions(x):
    return [
        each("sum prod mean amax amin max min argmax argmin var std norm", x),
        each("sum prod mean amax max min argmax var std var_mean logsumexp", x, -2, keepdim=True),
        each("cumsum cumprod softmax log_softmax sort argsort argmin", x, 1),
        [x.sum((0, 2)), x.var(1, correction=0), x.std(2, unbiased=False), torch.max(x, x[0])],
        [x.topk(2, 1), x.topk(3, largest=False), x.sort(descending=True)],
        [torch.linalg.vector_norm(x, p, 2) for p in (0, 1, 3, torch.inf)],
    ]


@case(X, Y)
def products(x, y):
    a, v = x[0], y[0, 0]
    return [
        [x @ y.mT, x @ v, v @ v, a @ a.T, F.linear(x, y[0], y[1, :, 0]), torch.outer(v, v)],
        [torch.addmm(v, a.T, a, beta=0.5, alpha=2), torch.baddbmm(a[:, :4], x, y.mT)],
        [torch.einsum("bij,bkj->bik", x, y), F.cosine_similarity(x, y, 2)],
    ]


@case(X, Y)
def more_arithmetic(x, y):
    holes = x.log()
    return [
        each("hypot logaddexp heaviside isclose", x.round(), y.round()),
        x.copysign(y),
        each("sinc signbit deg2rad rad2deg i0 angle", x),
        each("fmax fmin", holes, y),
        [x.round(decimals=1), x.sigmoid().logit(0.2), x.relu().xlogy(y.abs()), holes.nansum(1)],
        [(x.abs() + 1).digamma(), torch.special.ndtr(x), F.rrelu(x), holes.nan_to_num().nanmean()],
    ]


@case(X, Y)
def matrices(x, y):
    a, v = x[0], y[0, 0]
    square = x[..., :4] + 5 * torch.eye(4)
    return [
        [
            torch.tensordot(x, y, ([1, 0], [1, 0])),
            a.inner(v),
            a.kron(a[:2]),
            torch.addr(a, a[:, 0], v),
        ],
        [x.cross(y, 0), torch.cdist(x, y, 1), F.pdist(a), F.pairwise_distance(x, y), a.trace()],
        [x.diagonal(1, 2, 0), a.diag(-1), v.diag(1), a.diag_embed(-1, 0, 2)],
        [a.diagonal_scatter(v[:4], 2), F.bilinear(a, a, y[:, :1].expand(3, 6, 6), v[:3])],
        [
            square.inverse(),
            square.det(),
            square.slogdet(),
            x.renorm(2, 1, 3),
            torch.linalg.solve(square, y),
        ],
        torch.linalg.cholesky(square @ square.mT),
    ]


@case(X, Y)
def factorizations(x, y):
    la = torch.linalg
    (u, s, vh), (values, vectors) = la.svd(x, full_matrices=False), la.eigh(x @ x.mT)
    full, low = la.svd(x.mT).U, torch.cat([x, x[:, :2]], 1)
    factor = la.cholesky(x @ x.mT + torch.eye(4))
    return [
        [s, u * s[:, None].sqrt() @ vh, la.svdvals(y.mT), (full @ full.mT + 1), x.svd().V.abs()],
        [values, vectors / values[:, None] @ vectors.mT, la.eigvalsh(y[..., :4], "U")],
        [*la.qr(x.mT), la.qr(x.mT, "complete").Q, la.qr(x, "r").R],
        [la.pinv(x), la.pinv(low, rtol=1e-4), la.pinv(x, atol=1.5), x.mT.pinverse()],
        [la.matrix_rank(low, rtol=1e-4), la.matrix_rank(x, atol=1.5), la.matrix_rank(x)],
        [
            la.solve_triangular(factor, y, upper=False),
            la.solve_triangular(factor.mT, y.mT, upper=True, left=False, unitriangular=True),
            y.cholesky_solve(factor),
            factor.mT.cholesky_inverse(upper=True),
        ],
    ]


@case(R(8, 16), R(3, 16, 8), torch.tensor([3, 3, 8], dtype=torch.int32), decomposes=False)
def experts(x, weights, ends):
    return torch._grouped_mm(x.bfloat16().round(), weights.bfloat16().round(), ends).float()


@case(X, Y)
def more_movement(x, y):
    z = x.clone()
    z.permute(2, 0, 1)[1] = 0
    z.diagonal().mul_(2)
    z.as_strided((2, 3), (7, 2), 5).add_(1)
    return [
        torch.hstack([x, y]),
        each("vstack dstack column_stack", [x[0, 0], y[0, 0]]),
        [x.tensor_split(4, 2), x.tensor_split([1, -2], 1), x.rot90(3, (2, 1)), x.fliplr(), z],
        [x.movedim((0, 1), (2, 0)), x.diff(2), x.mT.as_strided((3, 4), (25, 1), 2)],
        [x.masked_scatter(y > 0, y), x.index_fill(1, PLACES[0], 3), x.take(PLACES * -7)],
        [x.take_along_dim(y[:1].argmax(2, True), 2), torch.broadcast_tensors(x[0, 0], y)],
        x.repeat_interleave(torch.tensor([2, 0, 1]), 0, output_size=3),
    ]


@case(X, Y)
def searches(x, y):
    steps = y.sort().values
    return [
        each("cummax cummin median logcumsumexp count_nonzero", x, 1),
        [x.median(), x.kthvalue(2, 1), x.aminmax(dim=0), torch.isin(x.round(), y[0, 0].round())],
        [x.histc(5, -1, 1), x.histc(4), x[0, 0, 0].sort(), x[0, 0, 0].cumsum(0)],
        [torch.searchsorted(steps, x), torch.bucketize(steps, steps[0, 0], right=True)],
    ]


CORNERS = torch.rand(40, 2) * 4


@case(X, torch.cat([CORNERS, CORNERS + R(40, 2) + 3], 1), R(40), decomposes=False)
def sizes_from_data(x, boxes, scores):
    labels = (scores * 9).long() % 3
    return [
        [x.masked_select(x > 0), torch.where(x > 1), labels.bincount(minlength=5)],
        torch.unique((x * 2).int(), return_inverse=True, return_counts=True),
        torchvision.ops.nms(boxes, scores, 0.3),
        torchvision.ops.batched_nms(boxes, scores, labels, 0.2),
    ]


@case(X, Y)
def signals(x, y):
    turned = torch.view_as_complex(x.view(3, 4, 3, 2)) * torch.polar(y[..., :3], y[..., 3:])
    window = torch.hann_window(8)
    frames = torch.stft(x.flatten(1), 8, 2, window=window, return_complex=True)
    spectrum = torch.fft.rfft2(x, norm="ortho")
    return [
        [torch.view_as_real(turned), turned.abs(), turned.conj().imag * 2, turned.angle()],
        [torch.view_as_real(spectrum), torch.fft.irfft2(spectrum * 2), torch.fft.fftshift(x)],
        [torch.fft.ifft(turned, 5, 1).real, torch.fft.fftn(x).real, frames.abs()],
        [x * torch.hamming_window(6, False), x * torch.blackman_window(6)],
    ]


@case(X, decomposes=False)
def inverse_short_time(x):
    frames = torch.stft(x.flatten(1), 8, 2, window=torch.hann_window(8), return_complex=True)
    return torch.istft(frames * 2, 8, 2, window=torch.hann_window(8), length=20)


@case(X, Y, torch.randint(4, (3, 6)))
def losses(x, y, classes):
    weights = y[0, :, 0].abs()
    return [
        each("mse_loss l1_loss huber_loss smooth_l1_loss", x, y, of=F),
        each("binary_cross_entropy kl_div", x.sigmoid(), y.sigmoid(), of=F, reduction="sum"),
        F.binary_cross_entropy_with_logits(x, y.sigmoid(), y.abs(), pos_weight=y[0, 0].abs()),
        [F.cross_entropy(x, classes, weights, ignore_index=1, label_smoothing=0.1)],
        each("soft_margin_loss hinge_embedding_loss poisson_nll_loss", x, y.sign(), of=F),
        each("margin_ranking_loss triplet_margin_loss", x, y, y.sign(), of=F),
        F.cosine_embedding_loss(x[0], y[0], y[1, :, 0].sign()),
        [F.cross_entropy(x, y.softmax(1)), F.nll_loss(x, classes, reduction="none")],
    ]


@case(X[0], Y[0], layers=[nn.LSTMCell(6, 6), nn.GRUCell(6, 6), nn.RNNCell(6, 6)])
def cells(lstm, gru, rnn, x, state):
    return lstm(x, (state, -state)), gru(x, state), rnn(x, state)


@case(X[0], torch.tensor([3, 0, 1, 1, 2, 0]), torch.tensor([0, 2, 2, 5]))
def bags(table, ids, starts):
    return [
        [F.embedding_bag(ids, table, starts, mode=mode) for mode in ("sum", "mean", "max")],
        [
            F.embedding_bag(ids.view(2, 3), table),
            F.embedding_bag(ids, table, starts, padding_idx=0),
        ],
    ]


@case(IMAGE)
def places_in_pools(x):
    y, places = F.max_pool2d(x, 2, ceil_mode=True, return_indices=True)
    return [
        [places, F.max_unpool2d(y, places, 2, output_size=(7, 10)), F.channel_shuffle(x, 2)],
        [F.adaptive_max_pool2d(x, (3, 4), True), F.fold(x.flatten(2), (8, 11), 2)],
    ]


@case(IMAGE, R(4, 2, 3, 3), PLACES, decomposes=False)
def gradients(x, w, ids):
    aten, three, scale = torch.ops.aten, [True] * 3, x[0, :, 0, 0].clone()
    y, places = F.max_pool2d(x, 3, 2, return_indices=True)
    rows, mean, gain = aten.native_layer_norm(x, [10], x[0, 0, 0], None, 1e-5)
    groups, *moments = aten.native_group_norm(x, scale, None, 2, 4, 70, 2, 1e-5)
    window = [2, 2], [1, 1], [1, 1]
    wide = F.conv_transpose2d(x, w, None, 2, 1, 1, 2)
    narrow = F.conv2d(x, w, None, 2, 1, 1, 2)
    means = F.avg_pool2d(x, 3, 2, 1, True)
    return [
        aten.convolution_backward(narrow, x, w, [4], *window, False, [0, 0], 2, three),
        aten.convolution_backward(wide, x, w, [4], *window, True, [1, 1], 2, three),
        aten.max_pool2d_with_indices_backward(y, x, [3, 3], [2, 2], [0, 0], [1, 1], False, places),
        aten.avg_pool2d_backward(means, x, [3, 3], [2, 2], [1, 1], True, True, None),
        aten._adaptive_avg_pool2d_backward(y, x),
        aten.native_layer_norm_backward(
            rows.sin(), x, [10], mean, gain, x[0, 0, 0], x[0, 0, 1], three
        ),
        aten.native_group_norm_backward(groups.sin(), x, *moments, scale, 2, 4, 70, 2, three),
        aten.embedding_dense_backward(x[:, :2, 0], ids, 4, 0, True),
    ]


@case(torch.tensor([0.0, 1, 3, 0, 4]))
def random_numbers(weights):
    def near(x, wanted):
        return (x.float().mean() - wanted).abs() < 0.1

    many, evenly = weights.expand(4000, 5), torch.rand(20000)
    return [
        [near(evenly, 0.5), near(evenly * torch.rand_like(evenly), 0.25)],
        [near(torch.randn_like(many) ** 2, 1), near(torch.randint(2, 6, (20000,)), 3.5)],
        [near(torch.bernoulli(many / 4), 0.4), near(torch.multinomial(many, 1), 2.875)],
        torch.randperm(5).sort().values + weights,
    ]


@case(R(2, 4, 3, 8), R(2, 2, 5, 8), torch.tensor([[1, 0, 1, 1, 0], [0] * 5, [1] * 5]).bool())
def attention(q, k, mask):
    attend, own = F.scaled_dot_product_attention, q[:, :2]
    return [
        [attend(own, k, -k, mask), attend(own, k, k, mask * 2.0, scale=0.3)],
        [attend(q, k, k, is_causal=True, enable_gqa=True), attend(q[0, 0], k[0, 0], k[0, 1])],
    ]


def applied(*operands):
    return [layer(operands[-1]) for layer in operands[:-1]]


norms = case(
    IMAGE,
    layers=[
        nn.BatchNorm2d(4),
        nn.BatchNorm2d(4, affine=False, track_running_stats=False),
        nn.InstanceNorm2d(4, affine=True),
        nn.GroupNorm(2, 4),
        nn.LayerNorm((7, 10)),
        nn.RMSNorm(10),
        nn.utils.parametrizations.weight_norm(nn.Linear(10, 3)),
    ],
)(applied)

convolutions = case(
    IMAGE,
    layers=[
        nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 2), (1, 2), groups=2),
        nn.Conv2d(4, 3, 4, padding="same", bias=False),
        nn.Conv2d(4, 3, 3).to(memory_format=torch.channels_last),
        nn.Conv3d(2, 3, 2, padding=1),
        nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 2, 3, 2), nn.ConvTranspose1d(2, 3, 4, 2, 1)),
        nn.ConvTranspose2d(4, 6, 3, (2, 3), 1, (1, 2), groups=2),
        nn.Sequential(nn.PixelShuffle(2), nn.Conv2d(1, 2, 1), nn.PixelUnshuffle(2)),
    ],
)(applied)


@case(IMAGE)
def pools(x):
    windows = [{"stride": s, "padding": p, "ceil_mode": True} for s in (2, 3) for p in (0, 1)]
    return [
        [each("max_pool2d avg_pool2d", x, (2, 3), of=F, **one) for one in [*windows, {}]],
        [F.avg_pool2d(x, 3, 2, 1, True, False), F.avg_pool2d(x, 2, divisor_override=3)],
        [F.max_pool2d(x[0], 2, 1, dilation=2), each("max_pool1d avg_pool1d", x[0], 3, of=F)],
        [each("max_pool3d avg_pool3d", x, 2, of=F), F.adaptive_avg_pool1d(x[0], 4)],
        [each("adaptive_avg_pool2d adaptive_max_pool2d", x, to, of=F) for to in (1, (3, 5))],
    ]


@case(IMAGE, R(2, 3, 4, 2))
def sampling(x, grid):
    amounts = [{"scale_factor": 2}, {"scale_factor": (0.6, 1.75)}, {"size": (21, 6)}]
    modes = ["nearest", "nearest-exact", "bilinear", "bicubic"]
    return [
        [F.interpolate(x, mode=mode, **one) for mode in modes for one in amounts],
        [F.interpolate(x, (4, 13), mode=mode, align_corners=True) for mode in modes[2:]],
        [F.interpolate(x, (3, 4), mode=mode, antialias=True) for mode in modes[2:]],
        F.interpolate(x[0], 17, mode="linear"),
        [F.grid_sample(x, grid, "bilinear", border) for border in ("zeros", "reflection")],
        [F.affine_grid(grid[:, :2, :3, 0], (2, 1, 3, 4)), F.unfold(x, (2, 3), padding=1, stride=2)],
    ]


sampling.decomposes = False


@case(IMAGE, R(2, 8, 6, 9), R(3, 4, 2, 2), decomposes=False)
def vision_ops(x, offsets, weights):
    boxes = torch.tensor([[0, 1, 1, 6, 5.5], [1, 0.5, 2, 9, 6]])
    return [
        torchvision.ops.deform_conv2d(x, offsets, weights, mask=offsets[:, :4].sigmoid()),
        torchvision.ops.roi_align(x, boxes, (2, 3), 0.9, 2, True),
    ]


recurrent_layers = case(
    X,
    layers=[
        nn.LSTM(6, 5, 2, batch_first=True, bidirectional=True),
        nn.LSTM(6, 5, proj_size=3, bias=False),
        nn.GRU(6, 5, 2, bidirectional=True),
        nn.RNN(6, 5),
        nn.RNN(6, 5, nonlinearity="relu", batch_first=True),
    ],
    decomposes=False,
)(applied)

transformer = case(X, layers=[nn.TransformerEncoderLayer(6, 2, 8, batch_first=True)])(applied)


@case(X, also=[(R(5, 4, 9),), (R(2, 4, 4),)], sizes=({0: FREE, 2: FREE},))
def unknown_sizes(x):
    n = x.shape[2]
    return [
        [x[..., 1:] * torch.arange(n - 1), x.reshape(-1, n * 2), x[..., : n // 2], x / n**0.5],
        [x.var(2), F.interpolate(x, scale_factor=2), F.pad(x, (0, n % 3)), x.mT @ x, x[..., -1]],
    ]


@case(X, torch.tensor(3), also=[(-X, torch.tensor(0))], decomposes=False)
def control_flow(x, count):
    chosen = torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y * 2, (x,))
    start = (torch.tensor(0), x)
    return chosen, torch.while_loop(lambda i, y: i < count, lambda i, y: (i + 1, y + x), start)


@case(X, Y[0], decomposes=False)
def scans(x, first):
    def step(total, row):
        return (total + row).tanh(), row * total

    return scan(step, first, x), map_rows(lambda row, other: row @ other.T, x, first)


@case(X, also=[(Y,), (X,)], layers=[nn.BatchNorm1d(6)])
def state(holder, x):
    holder.running_mean[1:].add_(x[0, 0, :5])
    return x + holder.running_mean


@case(X)
def nested_results(x):
    return {"boxes": [x + 1, x + 2], "more": {"scores": x * 2}}


refused_training = case(X, layers=[nn.Dropout(), nn.BatchNorm1d(4)], trains=True)(applied)


@case(X)
def refused_changed_input(x):
    x[0] += 1
    return x.sum()


@case(X, decomposes=False)
def refused_hidden_view(x):
    y = x + 1
    torch.einsum("ijk->kji", y).zero_()
    return y


@case(X, decomposes=False)
def refused_overlap(x):
    y = x + 1
    y[0].expand(3, 4, 6)[1].add_(1)
    return y


@case(X, decomposes=False)
def imitated_levels(x):
    scales, zeros = torch.full((4,), 0.1), torch.tensor([0.3, -1.6, 2, 0])
    return [
        torch.fake_quantize_per_tensor_affine(x, 0.05, 3, -8, 7),
        [
            torch.fake_quantize_per_channel_affine(x, scales, z, 1, -8, 7)
            for z in (zeros, zeros.int())
        ],
    ]


@case(X, decomposes=False)
def refused_ops(x):
    return torch.linalg.matrix_exp(x[..., :4]), torch.linalg.solve(
        x[..., :4], x[..., :4], left=False
    )
