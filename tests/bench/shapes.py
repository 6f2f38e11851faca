"""Single ops and short chains over many shapes, to find those where Weft falls behind eager PyTorch."""
import torch
import torch.nn.functional as F

N = 1 << 22


def _add_rows(x, r):
    return torch.zeros_like(x).scatter_add(0, (r * 5000).abs().long().expand(-1, x.shape[1]), x)


def _diffuse(u):
    u = u.clone()
    for _ in range(4):
        u[1:-1, 1:-1] += 0.1 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
    return u


def _neighbours(x):
    padded = F.pad(x, (2, 2, 2, 2))
    return torch.cat([padded[..., i:i + 192, j:j + 192] - x for i in range(5) for j in range(5)], 1)


def _relative_shift(scores):
    shifted = F.pad(scores, (1, 0)).view(32, 600, 300)[:, 1:].reshape(32, 300, 599)
    return shifted[..., :300].softmax(-1)


def _cases():
    cube = (128, 256, 128)
    for dim in range(3):
        yield f"cumsum dim {dim}", lambda x, dim=dim: x.cumsum(dim), [cube]
        yield f"diff dim {dim}", lambda x, dim=dim: x.diff(n=2, dim=dim), [cube]
        yield f"sum dim {dim}", lambda x, dim=dim: x.sum(dim), [cube]
        yield f"max dim {dim}", lambda x, dim=dim: x.max(dim), [cube]
        yield f"softmax dim {dim}", lambda x, dim=dim: x.softmax(dim), [cube]
        yield f"cat dim {dim}", lambda x, y, dim=dim: torch.cat([x, y], dim), [cube, cube]
    yield "cumsum one row", lambda x: x.cumsum(0), [(N,)]
    yield "cummax one row", lambda x: x.cummax(0), [(N,)]
    yield "logcumsumexp rows", lambda x: x.logcumsumexp(1), [(1024, 1024)]
    yield "sum all", torch.sum, [(N,)]
    yield "var all", torch.var, [(N,)]
    yield "argmax all", torch.argmax, [(N,)]
    yield "softmax one row", lambda x: x.softmax(0), [(N,)]
    for width in (2, 3, 4, 7, 9):
        shape = (N // 4, width)
        yield f"cumsum down [n, {width}]", lambda x: x.cumsum(0), [shape]
        yield f"cumsum across [n, {width}]", lambda x: x.cumsum(1), [shape]
        yield f"diff down [n, {width}]", lambda x: x.diff(dim=0), [shape]
        yield f"sum down [n, {width}]", lambda x: x.sum(0), [shape]
        yield f"normalise [n, {width}]", lambda x: x / x.norm(dim=1, keepdim=True), [shape]
        yield f"cat across [n, {width}]", lambda x: torch.cat([x, x[:, :1]], 1), [shape]
    square = (2048, 2048)
    yield "transpose", lambda x: x.t().contiguous(), [square]
    yield "transposed add", lambda x, y: x.t() + y, [square, square]
    yield "both transposed", lambda x, y: x.t() * y.t(), [square, square]
    yield "transposed cumsum", lambda x: x.t().cumsum(1), [square]
    yield "transposed sum", lambda x: x.t().sum(1), [square]
    yield "channels last", lambda x: x.permute(0, 2, 3, 1).contiguous(), [(16, 3, 256, 256)]
    yield "flip", lambda x: x.flip(1), [square]
    yield "roll", lambda x: x.roll(5, 1), [square]
    yield "reflect pad", lambda x: F.pad(x, (2, 2, 2, 2), "reflect"), [(16, 512, 512)]
    yield "every fifth", lambda x: x[:, ::5] * 2, [square]
    yield "stack of 64", lambda x: torch.stack(x.unbind(0), 1), [(64, 65536)]
    yield "rows by index", lambda x, r: x[(r * 100).abs().long()], [(1024, 512), (8192,)]
    yield "masked select", lambda x: x[x > 0], [(N,)]
    yield "scatter_add", lambda x, r: x.scatter_add(0, (r * 100).abs().long(), r), [(1024,), (N // 4,)]
    yield "sort rows", lambda x: x.sort(1)[0], [(4096, 256)]
    yield "sort one row", lambda x: x.sort(0)[0], [(N // 4,)]
    yield "topk", lambda x: x.topk(5, 1), [(512, 8192)]
    yield "layer_norm", lambda x: F.layer_norm(x, [768]), [(4096, 768)]
    yield "gelu", F.gelu, [square]
    yield "tanh", torch.tanh, [square]
    yield "matmul", torch.matmul, [(1024, 1024), (1024, 1024)]
    yield "small matmuls", torch.matmul, [(512, 32, 64), (512, 64, 32)]
    yield "matrix times vector", torch.matmul, [square, (2048,)]
    yield "points times 3 x 3", torch.matmul, [(N // 4, 3), (3, 3)]
    yield "20 narrow pieces", lambda x: torch.cat([(x * k).sin() for k in range(1, 21)], 1), [(131072, 3)]
    yield "pick from log_softmax", lambda x, r: x.log_softmax(1).gather(1, r.abs().long()), [(512, 8192), (512, 1)]
    yield "scatter_add rows", _add_rows, [(N // 64, 64), (N // 64, 1)]
    yield "25 neighbours", _neighbours, [(8, 1, 192, 192)]
    yield "relative shift", _relative_shift, [(32, 300, 599)]
    yield "stack of 8, last", lambda x: torch.stack(x.unbind(0), -1), [(8, N // 8)]
    yield "patches of 4 x 4", lambda x: x.permute(0, 2, 4, 1, 3, 5).contiguous(), [(8, 3, 96, 4, 96, 4)]
    yield "8 x 8 matmuls", torch.matmul, [(32768, 8, 8), (32768, 8, 8)]
    yield "top 2 of 16", lambda x: x.topk(2, 1), [(N // 32, 16)]
    yield "power", lambda x: x.abs() ** 2.2, [square]
    yield "four stencil steps", _diffuse, [square]
    for rows in (16, 256, 4096, 65536):
        yield f"chain [{rows}, 256]", lambda x: (x * x + 1).cumsum(1).diff(dim=1), [(rows, 256)]
        yield f"add [{rows}, 256]", lambda x: x + 1, [(rows, 256)]


def _named(name, function):
    def workload(*inputs):
        return function(*inputs)

    workload.__name__ = name
    return workload


def workloads():
    for name, function, shapes in _cases():
        yield _named(name, function), [torch.randn(shape) for shape in shapes]
    for dtype in (torch.float16, torch.bfloat16, torch.float64):
        x = torch.randn(2048, 2048).to(dtype)
        for name, function in {"cumsum": lambda x: x.cumsum(0), "softmax": lambda x: x.softmax(1),
                               "sum": lambda x: x.sum(1), "add": lambda x: x + x.flip(0)}.items():
            yield _named(f"{name} {str(dtype).removeprefix('torch.')}", function), [x]
