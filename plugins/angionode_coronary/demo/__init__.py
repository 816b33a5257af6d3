"""A drawn study for `angionode demo` and for the pictures of the manual. No pixel of it comes from a patient."""
