package policy

import "errors"

// blacklist is the root of blacklist mode.
func (p *planner) blacklist() error { return errors.New("this build has no blacklist mode") }
