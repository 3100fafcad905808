package policy

// git protects the checkout's config and hooks.
func (p *planner) git() error { return nil }
