package config

const redacted = "[redacted]"

// Secret is text that may be confidential. It prints and encodes redacted;
// only a conversion to string gives the text.
type Secret string

func (Secret) String() string { return redacted }

// GoString keeps the text out of %#v.
func (Secret) GoString() string { return redacted }

// MarshalText keeps the text out of JSON and TOML.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }
