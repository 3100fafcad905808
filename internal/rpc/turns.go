package rpc

import "slices"

// Each answer is whole in memory until it is written, so only so many are under
// way, whatever the number of clients. Jobs count apart, so that no query waits for one.
const (
	maxJobs    = 16
	maxQueries = 4
)

func (s *Server) runsJob(m message) bool {
	return slices.ContainsFunc(m.requests, func(r request) bool { return r.invalid == nil && s.methods[r.Method].slow })
}

// takeTurn waits until m may be answered, and returns the end of that turn.
func (s *Server) takeTurn(m message) (end func()) {
	turns := s.queries
	if s.runsJob(m) {
		turns = s.jobs
	}
	turns <- struct{}{}
	return func() { <-turns }
}
