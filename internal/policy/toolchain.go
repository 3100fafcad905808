package policy

// toolchains lets in the tools and caches that the project calls for.
func (p *planner) toolchains() error { return nil }
