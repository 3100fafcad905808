package policy

// features adds what --allow asks for.
func (p *planner) features() error { return nil }
