DOMAIN = "fernhill.example"
