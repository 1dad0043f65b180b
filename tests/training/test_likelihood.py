import torch

from core.training.likelihood import token_log_probs


def test_values_and_gradients_equal_cross_entropy_and_a_banned_token_counts_nothing():
    torch.manual_seed(0)
    scores, weights = torch.randn(5, 7), torch.randn(5)
    scores[:, 1] = -torch.inf
    scores.requires_grad_()
    ours = token_log_probs(scores, [[3, 1, 0], [6, 0]])
    plain = -torch.nn.functional.cross_entropy(
        scores, torch.tensor([3, 1, 0, 6, 0]), ignore_index=1, reduction="none"
    )
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(each @ weights, scores)[0] for each in (ours, plain))
    )
