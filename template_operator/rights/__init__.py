"""Works out the RBAC rights that renders need, and which of them an identity lacks."""
