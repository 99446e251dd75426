"""Each module lists its `ENDPOINTS`, which the factory serves and documents."""
