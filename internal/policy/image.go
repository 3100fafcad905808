package policy

import "errors"

// image is the root under --image and --rootfs. It may set p.path.
func (p *planner) image() error { return errors.New("this build has no images") }
