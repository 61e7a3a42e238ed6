paths:
  .github/workflows/*.yml:
    ignore: # GitHub has these; actionlint 1.7.12 predates them.
      - property "workflow_(repository|sha)" is not defined
      - unexpected key "cache-mode"
      - reusable workflow call "\$/
