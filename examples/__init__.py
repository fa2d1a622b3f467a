"""Programs that use Tutti. The benchmarks import some."""
