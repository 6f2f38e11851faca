"""The calls of Fourier transforms that PyTorch is asked about."""

import torch
from answers import Answers
from calls import Call, Calls, call, each, layouts, typed, values

TRANSFORMS = "fft_fft fft_ifft fft_rfft fft_irfft"
BOTH = [False, True]


def _complex(*shape: int) -> torch.Tensor:
    return values(*shape, dtype=torch.complex64)


def _window(size: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Lopsided, and without zeros."""
    return ((torch.arange(size) % 3 + 2) / 4 * (1 + 0.5j if dtype.is_complex else 1)).to(dtype)


def _transforms() -> Calls:
    signals = [
        values(2, 3, 4),
        _complex(2, 3, 4),
        values(5, 2, dtype=torch.float64),
        _complex(3, 2, 4).permute(1, 2, 0),
    ]
    yield from each(TRANSFORMS, signals, [None, 1, 2, 3, 6, 7], [-1, 0, 1], [None, "backward", "forward", "ortho"])


def _dtypes_and_layouts() -> Calls:
    # PyTorch's own library refuses an empty batch, which Weft takes.
    yield from each(TRANSFORMS, [*typed(5), *(x for x in layouts() if x.numel() > 0)])


def _frames() -> Calls:
    for x in values(14), values(2, 13), values(13, 2).t(), _complex(2, 12), values(12, dtype=torch.float64):
        for n_fft, width in (4, 4), (5, 5), (8, 4), (7, 3):
            windows = [None, _window(width), _window(width, torch.float64), _window(width, torch.complex64)]
            common = ([x], [n_fft], [None, 3, 5], [width], windows)
            yield from each("stft", *common, center=BOTH, normalized=BOTH, onesided=[None, *BOTH], return_complex=BOTH)
    for n_fft, width, hop in (4, 4, None), (5, 5, 2), (8, 5, 3), (6, 6, 6):
        for x in _complex(n_fft // 2 + 1, 5), values(2, 3, n_fft, dtype=torch.complex128).transpose(1, 2):
            windows = [None, _window(width, x.dtype.to_real()), _window(width, x.dtype)]
            common = ([x], [n_fft], [hop], [width], windows)
            yield from each("istft", *common, center=BOTH, normalized=BOTH, length=[None, 5, 30], return_complex=BOTH)


def by_mode() -> list[list[Call]]:
    return [list(calls()) for calls in (_transforms, _dtypes_and_layouts, _frames)]


def corners() -> Calls:
    x, spectra, hann = values(2, 11), _complex(2, 5, 4), torch.hann_window(8)
    yield from each(TRANSFORMS, [values(2, 0)], [None, 3])
    yield from each("fft_fft fft_irfft", [values(4)], [0, -1])
    yield call("fft_fft", x, norm="unit")
    yield call("fft_rfft", x, dim=2)
    yield from each("stft", [x], [6], [4], pad_mode=["constant", "replicate", "circular"], return_complex=[True])
    yield from each("stft", [x], [8], [2], [4], center=BOTH, align_to_window=BOTH, return_complex=[True])
    yield from each("stft", [x, _complex(9), x.long(), x.half(), values(1, 2, 9)], [4])
    yield from each("stft", [x], [0, 3, 12], center=[False], return_complex=[True])
    yield call("stft", x, 8, window=_window(7), return_complex=True)
    yield call("stft", x, 4, win_length=5, return_complex=True)
    yield call("stft", x.half(), 4, 4, window=_window(4), return_complex=True)
    yield from each("istft", [spectra], [8], [2, 8], window=[hann], center=BOTH)
    yield from each("istft", [spectra], [8, 9, 10], [3], onesided=[None, *BOTH])
    yield from each("istft", [spectra.real, spectra[:0], spectra[..., :1], spectra[None]], [8])
    yield call("istft", spectra, 8, 5, 4)
    yield call("istft", spectra, 8, length=0)


def has_derivative_to_match(call: Call, order: int) -> bool:
    """Weft's tests compare in the dtype of each gradient, so no float32 may take part in a float64 one."""
    tensors = [x for x in (*call[1], *call[2].values()) if torch.is_tensor(x)]
    precisions = {x.dtype.to_real() if x.is_complex() else x.dtype for x in tensors}
    return precisions in ({torch.float32}, {torch.float64}) and Answers().ask(*call, order)
