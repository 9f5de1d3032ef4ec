package ports

import "errors"

func listeners(uint16) ([]listener, error) {
	return nil, errors.New("a node that runs macOS cannot tell which process listens on a port")
}

func holds(int, listener) bool { return false }
