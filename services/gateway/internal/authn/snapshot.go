package authn

import (
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
)

// Snapshot returns the grants in the form that is stored.
func (g *Grants) Snapshot() *snapshotv1.Grants {
	return &snapshotv1.Grants{Grants: codec.Each(g.all, func(grant Grant) *snapshotv1.Grant {
		return &snapshotv1.Grant{
			Token: codec.EncodeGrant(grant.TokenGranted), Serial: uint64(grant.Serial),
			GrantTime: codec.EncodeTime(grant.GrantedAt), RevokeTime: codec.EncodeTime(grant.RevokedAt),
		}
	})}
}

// Restore fills an empty Grants from a snapshot.
func (g *Grants) Restore(s *snapshotv1.Grants) {
	for _, grant := range s.GetGrants() {
		g.granted = int(grant.GetSerial()) // the newest grant is never forgotten
		g.all = append(g.all, Grant{
			TokenGranted: codec.DecodeGrant(grant.GetToken()), Serial: g.granted,
			GrantedAt: codec.DecodeTime(grant.GetGrantTime()), RevokedAt: codec.DecodeTime(grant.GetRevokeTime()),
		})
	}
	g.reindex()
}
