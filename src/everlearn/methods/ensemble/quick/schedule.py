"""When `quick` leaves compiled code for the work between rows."""

from everlearn.methods.ensemble import tuning


def review_interval(now: int) -> int:
    """The rows between two reviews, once `now` have been learned."""
    return next((every for until, every in tuning.REVIEW_INTERVALS if now < until), tuning.REVIEW_INTERVAL)


def longest_wait(now: int, window: int) -> int:
    """The most rows between two rounds of regrowing trees."""
    return min(tuning.CONSOLIDATE_INTERVAL, now // tuning.CONSOLIDATE_SHARE, window)
