package snapshot

import "context"

// AsBuild has a store pass for that of a build with other versions.
func (s *Store) AsBuild(oldest, own int) *Store {
	s.versions, s.pace.Gather = versions{oldest, own}, 0
	return s
}

// WithStride changes how often snapshots are taken.
func (s *Store) WithStride(stride uint64) *Store {
	s.pace.Stride = stride
	return s
}

// Impatient has a store remove stray chunks however new they are.
func (s *Store) Impatient() *Store {
	s.pace.Abandoned = 0
	return s
}

// Pass is one turn of Run.
func (s *Store) Pass(ctx context.Context) error { return s.pass(ctx) }
