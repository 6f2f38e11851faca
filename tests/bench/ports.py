"""PyTorch code of the kind that people port to C++, each written from its mathematics."""
import math

import torch
import torch.nn.functional as F
from portfolio import Portfolio

TAU = 2 * math.pi
_portfolio = Portfolio()
_inputs_of, workloads = _portfolio.inputs_of, _portfolio.workloads


def sinusoidal_encoding(tokens):
    """Transformer sinusoidal position table, interleaved by strided assignment."""
    _, length, width = tokens.shape
    wavelength = 10000.0 ** (torch.arange(0, width, 2) / width)
    angle = torch.arange(length)[:, None] / wavelength
    table = torch.empty(length, width)
    table[:, ::2] = angle.sin()
    table[:, 1::2] = angle[:, :width // 2].cos()
    return tokens * math.sqrt(width) + table


@_inputs_of(sinusoidal_encoding, 4, 2048, 512)
def _(b, t, d):
    return (torch.randn(b, t, d),)


def rope_kv_decode(q, k, v, k_cache, v_cache):
    """One decoding step: rotary embedding, KV-cache write, attention over the filled prefix."""
    p = k_cache.shape[2] * 11 // 16
    d = q.shape[-1]
    angle = p * 10000.0 ** (torch.arange(0, d, 2) / -d)
    c, s = angle.cos(), angle.sin()

    def rotate(x):
        even, odd = x[..., ::2], x[..., 1::2]
        return torch.stack([c * even - s * odd, s * even + c * odd], -1).flatten(-2)

    keys, values = k_cache.clone(), v_cache.clone()  # real code writes the cache in place
    keys[:, :, p] = rotate(k)
    values[:, :, p] = v
    score = rotate(q)[:, :, None] @ keys[:, :, :p + 1].transpose(-1, -2)
    mixed = (score / math.sqrt(d)).softmax(-1) @ values[:, :, :p + 1]
    return mixed.squeeze(2), keys, values


@_inputs_of(rope_kv_decode, 4, 16, 1024, 64)
def _(b, h, t, d):
    return (torch.randn(b, h, d), torch.randn(b, h, d), torch.randn(b, h, d),
            torch.randn(b, h, t, d), torch.randn(b, h, t, d))


def top_p_sample(logits, uniform):
    """Nucleus sampling (p = 0.9), drawn by inverting the truncated CDF."""
    ranked, token = (logits / 0.7).softmax(-1).sort(-1, descending=True)
    mass_before = ranked.cumsum(-1) - ranked
    ranked[mass_before > 0.9] = 0
    ranked /= ranked.sum(-1, keepdim=True)
    rank = (ranked.cumsum(-1) < uniform).sum(-1, keepdim=True)
    return token.gather(-1, rank), ranked


@_inputs_of(top_p_sample, 8, 32000, 3.0)
def _(b, vocab, spread):
    return torch.randn(b, vocab) * spread, torch.rand(b, 1) * 0.999


def mamba2_segsum(log_decay):
    """Mamba-2 decay matrix: exp of the sum over (j, i], zero above the diagonal."""
    n = log_decay.shape[-1]
    step = torch.arange(n)
    lag = step[:, None] - step
    terms = log_decay[..., None].expand(*log_decay.shape, n).masked_fill(lag <= 0, 0.0)
    return terms.cumsum(-2).masked_fill(lag < 0, -math.inf).exp()


@_inputs_of(mamba2_segsum, 1, 32, 32, 64)
def _(*shape):
    return (-0.3 * torch.rand(*shape),)


def selective_scan(x, raw_dt, rate, write, read, skip):
    """Mamba selective scan: a first-order linear recurrence with input-dependent decay."""
    dt = F.softplus(raw_dt)
    decay = (dt[..., None] * rate).exp()
    drive = (dt * x)[..., None] * write[:, :, None]
    state = torch.zeros_like(decay[:, 0])
    outputs = []
    for t in range(x.shape[1]):
        state = decay[:, t] * state + drive[:, t]
        outputs.append((state * read[:, t, None]).sum(-1))
    return torch.stack(outputs, 1) + skip * x, state


@_inputs_of(selective_scan, 1, 192, 1536, 16)
def _(b, t, d, n):
    return (torch.randn(b, t, d), torch.randn(b, t, d) - 2, -0.1 - 4 * torch.rand(d, n),
            torch.randn(b, t, n), torch.randn(b, t, n), torch.randn(d))


def nerf_composite(field, depth, direction):
    """NeRF volume rendering: opacity, exclusive-product transmittance, weighted sums."""
    gap = depth[:, 1:] - depth[:, :-1]
    gap = torch.cat([gap, torch.full_like(gap[:, :1], 1e10)], 1)
    survive = torch.exp(-field[..., 3].relu() * gap * direction.norm(dim=1, keepdim=True))
    reach = torch.cat([torch.ones_like(survive[:, :1]), survive[:, :-1] + 1e-10], 1).cumprod(1)
    weight = reach * (1 - survive)
    colour = (field[..., :3].sigmoid() * weight.unsqueeze(2)).sum(1)
    return colour, (weight * depth).sum(1), weight.sum(1), weight


@_inputs_of(nerf_composite, 8192, 192)
def _(rays, n):
    return torch.randn(rays, n, 4), 2 + 4 * (torch.arange(n) + torch.rand(rays, n)) / n, torch.randn(rays, 3)


def nerf_sample_pdf(edges, mass, uniform):
    """NeRF hierarchical sampling: inverse CDF of a piecewise-constant density."""
    mass = mass + 1e-5
    running = (mass / mass.sum(1, keepdim=True)).cumsum(1)
    cdf = torch.cat([running.new_zeros(len(running), 1), running], 1)
    hi = torch.searchsorted(cdf, uniform, right=True).clamp(1, mass.shape[1])
    lo = hi - 1
    start, left = cdf.gather(1, lo), edges.gather(1, lo)
    rise = cdf.gather(1, hi) - start
    fraction = torch.where(rise > 1e-5, (uniform - start) / rise, 0.0)
    return left + fraction * (edges.gather(1, hi) - left)


@_inputs_of(nerf_sample_pdf, 4096, 63, 128)
def _(rays, bins, n):
    edges = 2 + 4 * (torch.arange(bins + 1) + torch.rand(rays, bins + 1)) / bins
    return edges, torch.rand(rays, bins) + 0.02, torch.rand(rays, n)


def yolo_candidates(head):
    """YOLO post-processing up to NMS: objectness filter, centre-to-corner boxes, best class."""
    rows = head[head[..., 4] > 0.25]
    rows[:, 5:] *= rows[:, 4, None]
    corners = torch.empty_like(rows[:, :4])
    for axis in (0, 1):
        corners[:, axis] = rows[:, axis] - rows[:, axis + 2] / 2
        corners[:, axis + 2] = rows[:, axis] + rows[:, axis + 2] / 2
    score, label = rows[:, 5:].max(1)
    found = torch.cat([corners, score[:, None], label[:, None].float()], 1)
    return found[score > 0.25]


@_inputs_of(yolo_candidates, 8, 25200, 80, 8)
def _(b, n, classes, sparsity):
    head = torch.rand(b, n, 5 + classes)
    head[..., :4] *= 640
    head[..., 4] **= sparsity
    return (head,)


def box_iou(a, b):
    """Pairwise intersection over union of corner-format boxes."""
    overlap = torch.minimum(a[:, None, 2:], b[None, :, 2:]) - torch.maximum(a[:, None, :2], b[None, :, :2])
    overlap.clamp_(min=0)
    shared = overlap[..., 0] * overlap[..., 1]
    size_a, size_b = (a[:, 2:] - a[:, :2]).prod(1), (b[:, 2:] - b[:, :2]).prod(1)
    return shared / (size_a[:, None] + size_b - shared)


@_inputs_of(box_iou, 2000, 1000)
def _(n, m):
    def boxes(count):
        corner = 400 * torch.rand(count, 2)
        return torch.cat([corner, corner + 20 + 300 * torch.rand(count, 2)], 1)
    return boxes(n), boxes(m)


def swin_patch_merge(x, gain, bias, projection):
    """Swin patch merging: 2x2 space-to-depth by strided cat, layer norm, linear."""
    x = F.pad(x, (0, 0, 0, x.shape[2] % 2, 0, x.shape[1] % 2))
    merged = torch.cat([x[:, dy::2, dx::2] for dx in (0, 1) for dy in (0, 1)], 3).flatten(1, 2)
    return F.linear(F.layer_norm(merged, gain.shape, gain, bias), projection)


@_inputs_of(swin_patch_merge, 8, 56, 56, 96)
def _(b, h, w, c):
    return torch.randn(b, h, w, c), torch.randn(4 * c), torch.randn(4 * c), torch.randn(2 * c, 4 * c) / c


def lovasz_hinge(logits, labels):
    """Lovasz hinge: sorted margins weighted by increments of the Jaccard loss."""
    counted = labels != 255
    truth = labels[counted].float()
    margin, order = (1 - logits[counted] * (2 * truth - 1)).sort(descending=True)
    truth = truth[order]
    missed, false_alarms = truth.cumsum(0), (1 - truth).cumsum(0)
    slope = (missed + false_alarms) / (truth.sum() + false_alarms)
    slope[1:] = slope[1:] - slope[:-1]
    return margin.relu().dot(slope)


@_inputs_of(lovasz_hinge, 512, 512)
def _(h, w):
    return torch.randn(h, w), torch.randint(2, (h, w)).masked_fill(torch.rand(h, w) < 0.1, 255)


def ddpm_cosine_noising(image, noise, step):
    """DDPM cosine schedule in float64, then forward noising and the posterior variance."""
    clock = torch.linspace(0, 1, 1001, dtype=torch.float64)
    curve = torch.cos((clock + 0.008) * (math.pi / 2.016)) ** 2
    keep = (curve[1:] / curve[:-1]).clamp(min=0.001)
    signal = keep.cumprod(0)
    variance = (1 - keep) * (1 - F.pad(signal[:-1], (1, 0), value=1.0)) / (1 - signal)
    level = signal.gather(0, step).float().view(-1, 1, 1, 1)
    return level.sqrt() * image + (1 - level).sqrt() * noise, variance.gather(0, step).float()


@_inputs_of(ddpm_cosine_noising, 64, 3, 128, 128)
def _(*shape):
    return 2 * torch.rand(*shape) - 1, torch.randn(*shape), torch.randint(1000, shape[:1])


def kaldi_frames(pcm, window):
    """Kaldi front end up to the FFT: framing, DC removal, log energy, pre-emphasis, window, pad."""
    size = len(window)
    frames = (pcm / 32768).unfold(0, size, size * 2 // 5)
    frames = frames - frames.mean(1, keepdim=True)
    energy = frames.square().sum(1).clamp(min=1e-7).log()
    previous = F.pad(frames[None], (1, 0), mode="replicate")[0, :, :-1]
    shaped = (frames - 0.97 * previous) * window
    return F.pad(shaped, (0, 2 ** math.ceil(math.log2(size)) - size)), energy


@_inputs_of(kaldi_frames, 960000, 400)
def _(samples, size):
    return (torch.randint(-9000, 9000, (samples,)).to(torch.int16),
            torch.hann_window(size, periodic=False) ** 0.85)


def phase_vocoder(spectrum, bin_advance):
    """Phase-vocoder time stretch (rate 1.25) on (re, im) pairs: wrap differences, re-accumulate."""
    when = torch.arange(0, spectrum.shape[-2], 1.25)
    frame, blend = when.long(), when % 1
    padded = F.pad(spectrum, (0, 0, 0, 1))
    now, later = padded[:, :, frame], padded[:, :, frame + 1]
    arg_now, arg_later = (torch.atan2(z[..., 1], z[..., 0]) for z in (now, later))
    turn = arg_later - arg_now
    turn -= TAU * ((turn - bin_advance) / TAU).round()
    phase = torch.cat([arg_now[..., :1], turn[..., :-1]], -1).cumsum(-1)
    size = (1 - blend) * now.norm(dim=-1) + blend * later.norm(dim=-1)
    return torch.stack([size * phase.cos(), size * phase.sin()], -1)


@_inputs_of(phase_vocoder, 2, 513, 800, 2)
def _(c, bins, t, hop):
    return torch.randn(c, bins, t, 2), torch.linspace(0, math.pi * hop, bins)[:, None]


def anova_kernel(x):
    """Order-3 ANOVA kernel: elementary symmetric polynomial of the fields by repeated prefix sums."""
    batch, fields, width = x.shape
    table = x.new_ones(batch, fields + 1, width)
    for degree in (1, 2, 3):
        ending_here = torch.zeros_like(table)
        ending_here[:, degree:] += table[:, degree - 1:fields] * x[:, degree - 1:]
        table = ending_here.cumsum(1)
    return table[:, fields].sum(1)


@_inputs_of(anova_kernel, 4096, 39, 16)
def _(*shape):
    return (0.3 * torch.randn(*shape),)


def gae(reward, value, done):
    """Generalised advantage estimation: a reverse linear recurrence reset at episode ends."""
    discount = 0.99 * ~done
    surprise = reward + discount * value[1:] - value[:-1]
    advantage = torch.empty_like(reward)
    carried = torch.zeros_like(reward[0])
    for t in range(len(reward) - 1, -1, -1):
        carried = surprise[t] + 0.95 * discount[t] * carried
        advantage[t] = carried
    return (advantage - advantage.mean()) / (advantage.std() + 1e-8), advantage + value[:-1]


@_inputs_of(gae, 2048, 64, 0.01)
def _(t, envs, p_done):
    return torch.randn(t, envs), torch.randn(t + 1, envs), torch.rand(t, envs) < p_done


def fdtd_steps(electric, magnetic, permittivity):
    """Two leapfrog steps of Maxwell's equations on a 3-D Yee grid, curls built by slice updates."""
    def curl(field, backward):
        out = torch.zeros_like(field)
        for axis in range(3):
            low = (slice(None),) * axis + (slice(None, -1), ...)
            high = (slice(None),) * axis + (slice(1, None), ...)
            target = high if backward else low
            i, j = (axis + 1) % 3, (axis + 2) % 3
            out[target + (j,)] += field[high + (i,)] - field[low + (i,)]
            out[target + (i,)] -= field[high + (j,)] - field[low + (j,)]
        return out

    e, h = electric.clone(), magnetic.clone()
    for _step in range(2):
        e += 0.5 / permittivity * curl(h, True)
        h -= 0.5 * curl(e, False)
    return e, h


@_inputs_of(fdtd_steps, 72, 72, 72)
def _(*grid):
    return torch.randn(*grid, 3), torch.randn(*grid, 3), 1 + 3 * torch.rand(*grid, 1)


def max_drawdown(returns):
    """Maximum drawdown: the worst fall of compounded wealth from its running peak."""
    wealth = (returns + 1).cumprod(1)
    return (1 - wealth / wealth.cummax(1).values).amax(1)


@_inputs_of(max_drawdown, 2000, 1260)
def _(n, t):
    return (0.0003 + 0.02 * torch.randn(n, t),)
