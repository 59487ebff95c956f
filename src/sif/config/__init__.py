"""The config's schema. `workflow/schemas/config.schema.json` is generated from it."""
