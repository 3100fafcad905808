package overlay

// Links returns a host path without its symlinks, and the places of those that
// it crosses. Whoever can replace one of them decides where the path leads.
func Links(path string) (resolved string, places []string, err error) {
	resolved, links, err := follow(path, hostLink)
	for _, l := range links {
		places = append(places, l.path)
	}
	return resolved, places, err
}
