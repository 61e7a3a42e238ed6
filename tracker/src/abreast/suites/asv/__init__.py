"""asv suites. Only this package imports asv and asv_runner. Workers import it too, so this file imports nothing."""
