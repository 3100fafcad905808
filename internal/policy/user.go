package policy

// user adds the binds, masks and variables that the user asked for.
func (p *planner) user() error {
	p.Spec.Env = append(p.Spec.Env, p.Settings.Env...)
	return nil
}
