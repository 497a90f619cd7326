"""`template-operator import helm`: makes a Helm release into a Template and an instance."""
