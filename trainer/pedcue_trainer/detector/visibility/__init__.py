"""The head that says where in a picture a person would be found, and how it is trained."""
