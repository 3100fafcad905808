package policy

// agent sets up a plain run of an agent's CLI.
func (p *planner) agent() error { return nil }
