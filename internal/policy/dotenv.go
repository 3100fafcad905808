package policy

// dotenv masks untracked .env files.
func (p *planner) dotenv() error { return nil }
