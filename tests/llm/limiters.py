"""The ways in which servers count requests. Each returns 0, or the seconds until there is room."""

from collections import deque


def token_bucket(count, period, burst=None):
    burst = burst or count
    tokens, last = burst, None

    def take(now):
        nonlocal tokens, last
        tokens = min(burst, tokens + (0 if last is None else now - last) * count / period)
        last = now
        if tokens < 1:
            return (1 - tokens) * period / count
        tokens -= 1
        return 0

    return take


def fixed_window(count, period):
    window, used = None, 0

    def take(now):
        nonlocal window, used
        if now // period != window:
            window, used = now // period, 0
        used += 1
        return 0 if used <= count else period - now % period

    return take


def sliding_window(count, period):
    accepted = deque(maxlen=count)

    def take(now):
        if len(accepted) == count and accepted[0] + period > now:
            return accepted[0] + period - now
        accepted.append(now)
        return 0

    return take


LIMITERS = {
    "token bucket": token_bucket,
    "fixed window": fixed_window,
    "sliding window": sliding_window,
}
