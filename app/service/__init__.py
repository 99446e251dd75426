"""The HTTP face of the product: routes, access, errors and the OpenAPI document."""
