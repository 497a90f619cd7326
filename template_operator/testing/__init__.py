"""`template-operator test`: checks what Templates render, without a cluster."""
