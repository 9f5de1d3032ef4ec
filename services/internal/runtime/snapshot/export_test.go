package snapshot

import "context"

// AsBuild has a store pass for another build's, with a stride of its own.
func (s *Store) AsBuild(build string, stride uint64) *Store {
	s.build, s.pace.stride, s.pace.gather = func() (string, error) { return build, nil }, stride, 0
	return s
}

// Impatient has a store remove stray chunks however new they are.
func (s *Store) Impatient() *Store {
	s.pace.abandoned = 0
	return s
}

// Pass is one turn of Run.
func (s *Store) Pass(ctx context.Context) error { return s.pass(ctx) }
