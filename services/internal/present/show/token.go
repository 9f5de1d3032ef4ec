package show

import (
	"cmp"
	"io"
	"strings"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

// Tokens writes a line for each token.
func Tokens(w io.Writer, tokens []*ebbv1.Token) error {
	rows := [][]string{{"ID", "FOR", "ROLE", "CREATED", "EXPIRES", "BY"}}
	for _, t := range tokens {
		rows = append(rows, []string{
			t.GetId(), Holder(t), Word(t.GetRole()), clock(t.GetCreateTime()), Expiry(t),
			creator(t),
		})
	}
	return fitted(w, rows, give{omit: []string{"BY", "CREATED"}})
}

// Holder returns the name of a token's user or node.
func Holder(t *ebbv1.Token) string { return Text(cmp.Or(t.GetUser(), t.GetNode(), t.GetBridge())) }

// Expiry returns a time, or "never".
func Expiry(t *ebbv1.Token) string { return cmp.Or(clock(t.GetExpireTime()), "never") }

// Users writes a line for each user.
func Users(w io.Writer, users []*ebbv1.User) error {
	cell := func(items ...string) string { return cmp.Or(strings.Join(items, ","), "-") }
	rows := [][]string{{"USER", "UNIX USER", "MEMBER OF", "MANAGER OF", "TOKENS"}}
	for _, u := range users {
		roles := codec.Each(u.GetRoles(), func(role ebbv1.Role) string { return Word(role) })
		rows = append(rows, []string{
			u.GetName(), cell(u.GetUnixUser()), cell(u.GetMemberOf()...), cell(u.GetManagerOf()...), cell(roles...),
		})
	}
	return fitted(w, rows, give{cut: []string{"MEMBER OF", "MANAGER OF", "TOKENS"}})
}

// Identity writes whom a token speaks for at a server.
func Identity(w io.Writer, identity *ebbv1.Identity, server string, now time.Time) error {
	token, user := identity.GetToken(), identity.GetUser()
	managed := strings.Join(user.GetManagerOf(), ", ")
	if role := token.GetRole(); managed != "" && role != ebbv1.Role_ROLE_MANAGER && role != ebbv1.Role_ROLE_ADMIN {
		managed += " (but not with this token)"
	}
	expiry := Expiry(token)
	if token.GetExpireTime() != nil {
		expiry = when(token.GetExpireTime(), now)
	}
	return facts(w, [][]string{
		{"User", token.GetUser()},
		{"Node", token.GetNode()},
		{"Role", Word(token.GetRole())},
		{"Token", token.GetId()},
		{"Expires", expiry},
		{"Unix user", user.GetUnixUser()},
		{"Groups", strings.Join(user.GetGroups(), ", ")},
		{"Member of", strings.Join(user.GetMemberOf(), ", ")},
		{"Manager of", managed},
		{"Server", server},
	})
}

func creator(t *ebbv1.Token) string {
	if t.GetFromSignOn() && t.GetParentId() == "" {
		return "sign-on"
	}
	return cmp.Or(t.GetCreator(), "ebb up")
}
