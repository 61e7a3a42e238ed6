rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions follow their major version. Any other must name a commit.
        "actions/*": ref-pin
        "*": hash-pin
