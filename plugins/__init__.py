"""The built-in plugins. They use only the public `harness` API, as a third party's do."""
