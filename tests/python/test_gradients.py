import torch
from both import Comparison

import weft


class Gradients(Comparison):
    def test_lines(self):
        self.agree_on_each_line("""
            x.requires_grad_(); before = x.grad; (x * x).sum().backward(); (x * 3).backward(x.detach()); before, x.grad
            x.requires_grad = True; y = x.exp(); x.is_leaf, y.is_leaf, y.requires_grad, y.detach().requires_grad
            w = torch.ones(3, requires_grad=True); torch.autograd.grad((x @ w).sum(), w)
            w = torch.nn.Parameter(x); g, = torch.autograd.grad((w ** 3).sum(), [w], create_graph=True); \
                g.sum().backward(); w.grad
            x.requires_grad_(); x.grad = torch.ones(2, 3); x.sum().backward(); g = x.grad; x.grad = None; g, x.grad
            x.requires_grad_(); x.sum().backward(); x.data -= x.grad; x.grad.zero_(); x.data = x.data * 2; x, x.grad
            x.requires_grad_(); y = (x * 2).detach_(); y
            import copy; x.requires_grad_().sum().backward(); y = copy.deepcopy(x); y.data.add_(1); x, y, y.grad
            import pickle; pickle.loads(pickle.dumps([x.T, i, x.bfloat16(), x[:0], x.dtype, x.shape, x.device]))
            import pickle; pickle.loads(pickle.dumps(x.requires_grad_()))
        """)

    def test_training(self):
        self.agree("""
            w, b = torch.zeros(3, requires_grad=True), torch.zeros((), requires_grad=True)
            for step in range(20):
                loss = F.mse_loss(x @ w + b, i.float())
                loss.backward()
                with torch.no_grad():
                    for p in (w, b):
                        p -= 0.01 * p.grad
                        p.grad = None
            loss.item() < 0.1, w, b
        """)

    def test_modes(self):
        self.agree("""
            seen = []
            note = lambda: seen.append(torch.is_grad_enabled())
            @torch.no_grad()
            def steps():
                note()
                yield
                note()
            for _ in steps():
                note()
            with torch.set_grad_enabled(False):
                note()
                with torch.enable_grad():
                    note()
                    torch.no_grad(note)()
            torch.inference_mode()(note)()
            try:
                with torch.no_grad():
                    1 / 0
            except ZeroDivisionError:
                note()
            seen
        """)

    def test_a_function_with_its_own_gradient(self):
        self.agree("""
            class Cube(torch.autograd.Function):
                @staticmethod
                def forward(ctx, x, scale):
                    ctx.save_for_backward(x, x.sign())
                    ctx.scale = scale
                    return x ** 3
                @staticmethod
                def backward(ctx, gradient):
                    x, sign = ctx.saved_tensors
                    return gradient * x * x * ctx.scale + sign, None
            y = Cube.apply(x.requires_grad_(), 5)
            first, = torch.autograd.grad(y.sum(), x, create_graph=True)
            y, first, torch.autograd.grad(first.sum(), x)
        """)


class Scan(Comparison):
    def test_it_gives_what_the_plain_loop_gives(self):
        def body(state, pair):
            h = (state["h"] * pair[0] + pair[1]).tanh()
            return {"h": h, "count": state["count"] + 1}, (h, None)

        a, b = torch.randn(3, 50, requires_grad=True), torch.randn(3, 50)
        state, outputs = {"h": torch.zeros(3), "count": torch.tensor(0)}, []
        for t in reversed(range(50)):
            state, (h, _) = body(state, (a[:, t], b[:, t]))
            outputs.insert(0, h)
        expected = torch.stack(outputs, 1)

        decay = weft.from_dlpack(a.detach()).requires_grad_()
        first = {"h": weft.zeros(3), "count": 0}
        last, (stack, nothing) = weft.scan(body, first, (decay, weft.from_dlpack(b)), dim=1, reverse=True)
        self.assert_same((stack, last["count"], nothing), (expected, state["count"], None))
        self.assert_same(weft.autograd.grad(stack.sum(), decay), torch.autograd.grad(expected.sum(), a))

    def test_a_length_stands_for_a_sequence(self):
        _, numbers = weft.scan(lambda pair, _: ((pair[1], sum(pair)), pair[0]), (0, 1), length=7)
        self.assertEqual(numbers.tolist(), [0, 1, 1, 2, 3, 5, 8])

    def test_a_bad_body_is_explained(self):
        for body, kind, message in [
            (lambda h, x: h + x, TypeError, "must return a pair"),
            (lambda h, x: ((h, h), None), weft.Error, "the state begins as tensor"),
            (lambda h, x: (h + x.item(), None), weft.Error, "without values"),
            (lambda h, x: (h if x > 0 else -h, None), weft.Error, "without values"),
            (lambda h, x: {}["mine"], KeyError, "mine"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                weft.scan(body, weft.zeros(()), weft.ones(4))
