package up

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/storage/atomicfile"
)

// token returns the token in a file, and sees that it is granted. It makes a new one if there is
// none, or that one is no longer good.
func (c *cluster) token(ctx context.Context, path, subject string, role event.Role) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	token := strings.TrimSpace(string(data))
	if token != "" && !gateway.WellFormed(token) { // what is left of a token could be guessed
		c.Logger.Warn("a file that holds no token is replaced", "file", path)
	} else if token != "" {
		if err := c.host.Grant(ctx, token, subject, role); !errors.Is(err, gateway.ErrRevoked) {
			return token, err
		}
		c.Logger.Warn("a token that has expired or been revoked is replaced", "file", path)
	}
	token = gateway.NewToken()
	if err := atomicfile.Write(path, []byte(token+"\n")); err != nil {
		return "", err
	}
	return token, c.host.Grant(ctx, token, subject, role)
}
