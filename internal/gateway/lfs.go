package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
)

const (
	lfsType = "application/vnd.git-lfs+json"
	// maxLFSMessage is for a batch, which has 100 objects as a rule.
	maxLFSMessage = 4 << 20
)

// checkLFS makes sure that a request has only the members of LFS's, and so tells an API nothing.
func (g *Gateway) checkLFS(r *http.Request, c *granted) (release func(), err error) {
	message, release, err := g.readWhole(r.Body, r.ContentLength, maxLFSMessage)
	if err != nil {
		return func() {}, errors.New("it " + err.Error())
	}
	var call struct {
		Operation, OID, Path, Cursor                string
		Transfers, Ref, Objects, Size, Limit, Force json.RawMessage
		Hash                                        string `json:"hash_algo"`
	}
	decoder := json.NewDecoder(bytes.NewReader(message))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&call); err == nil && call.Operation == "upload" && len(c.Push) == 0 {
		err = errors.New("it is an upload, and no push is allowed")
	}
	setBody(r, message)
	return release, err
}

// lfsAction tells a client where to get or put an object.
type lfsAction struct {
	Href      string            `json:"href"`
	Header    map[string]string `json:"header,omitempty"`
	ExpiresIn json.RawMessage   `json:"expires_in,omitempty"`
	ExpiresAt json.RawMessage   `json:"expires_at,omitempty"`
}

// localizeBatch points the actions that stay within the service at the gateway.
// Their token, ours or one that the server made for the client, stays out.
func (g *Gateway) localizeBatch(c *granted, reply *http.Response) error {
	message, release, err := g.readWhole(reply.Body, reply.ContentLength, maxLFSMessage)
	if err != nil {
		return fmt.Errorf("its LFS reply %w", err)
	}
	defer release()
	var batch struct {
		Transfer string `json:"transfer,omitempty"`
		Hash     string `json:"hash_algo,omitempty"`
		Objects  []struct {
			OID           string                `json:"oid"`
			Size          int64                 `json:"size"`
			Authenticated bool                  `json:"authenticated,omitempty"`
			Actions       map[string]*lfsAction `json:"actions,omitempty"`
			Error         json.RawMessage       `json:"error,omitempty"`
		} `json:"objects"`
	}
	if json.Unmarshal(message, &batch) != nil || batch.Objects == nil {
		setPage(reply, string(message)) // the client will say what is wrong with it
		return nil
	}
	for i, object := range batch.Objects {
		for _, action := range object.Actions {
			if action == nil {
				continue
			}
			if local := g.localize(c, reply, action.Href); strings.HasPrefix(local, g.url()+c.mount()) {
				maps.DeleteFunc(action.Header, func(name, _ string) bool { return strings.EqualFold(name, "Authorization") })
				if action.Header == nil {
					action.Header = map[string]string{}
				}
				action.Href, action.Header[gitHeader], batch.Objects[i].Authenticated = local, c.placeholder, true
			}
		}
	}
	message, err = json.Marshal(batch)
	setPage(reply, string(message))
	return err
}
