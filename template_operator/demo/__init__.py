"""What `template-operator demo` plays. All that it shows is read from the live cluster."""
