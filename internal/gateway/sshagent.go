package gateway

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
)

// agentSocket is where the job finds the filtered ssh agent.
const agentSocket = "/run/sylph-sbx/ssh-agent"

// The agent protocol: a message is a 32-bit length, a type, and its fields.
const (
	maxAgentMessage = 256 << 10 // OpenSSH's own limit
	maxAgentClients = 64        // further ones wait

	agentFailure = "\x00\x00\x00\x01\x05"
	agentList    = "\x0b"
	agentSign    = "\x0d"
	// Binding a connection to a server only narrows it, and a key that was
	// added with ssh-add -h signs on no other.
	agentBind = "\x1b\x00\x00\x00\x18session-bind@openssh.com"
)

// serveAgent passes on requests to list keys and to sign, and fails all others.
func (g *Gateway) serveAgent(client net.Conn) {
	if g.signers.Acquire(g.ctx, 1) != nil {
		return
	}
	defer g.signers.Release(1)
	agent, err := g.outside.dial(g.ctx, "unix", g.policy.SSHAgent)
	if err != nil {
		return
	}
	defer agent.Close()
	for {
		request, err := readAgentMessage(client)
		if err != nil {
			return
		}
		reply := []byte(agentFailure)
		if agentMayAnswer(request[4:]) {
			if _, err := agent.Write(request); err != nil {
				return
			}
			if reply, err = readAgentMessage(agent); err != nil {
				return
			}
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
	}
}

func agentMayAnswer(request []byte) bool {
	return string(request) == agentList || bytes.HasPrefix(request, []byte(agentSign)) || bytes.HasPrefix(request, []byte(agentBind))
}

// readAgentMessage returns a message with its length.
func readAgentMessage(r io.Reader) ([]byte, error) {
	head, err := readBytes(r, 4)
	if err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(head)
	if length > maxAgentMessage {
		return nil, errors.New("the agent message is too long")
	}
	body, err := readBytes(r, int(length))
	return append(head, body...), err
}
