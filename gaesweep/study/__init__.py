"""The λ-range study: running it, judging the claims and publishing the findings."""
