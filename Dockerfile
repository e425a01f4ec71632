# A release resolves this tag to a digest, and records it in the image's labels.
FROM python:3.12-slim-bookworm

# Perl's library and git's servers are over half of this layer, and nothing here runs them.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* /var/cache/debconf/*-old \
        /usr/share/perl /usr/lib/*/perl /usr/lib/*/libperl.so* /usr/bin/scalar /usr/bin/git-shell \
        /usr/lib/git-core/scalar /usr/lib/git-core/git-shell /usr/lib/git-core/git-daemon \
        /usr/lib/git-core/git-http-backend /usr/lib/git-core/git-http-push /usr/lib/git-core/git-imap-send \
    && git config --system safe.directory '*'

# AgentCI's Python stays off the PATH, so that no agent runs on its packages by accident.
COPY . /opt/source
RUN bash /opt/source/action/install.sh /opt/agentci \
    && /opt/agentci/bin/python -I /opt/source/action/slim.py \
    && ln -s /opt/agentci/bin/agentci /opt/agentci/bin/uv /usr/local/bin/

# uv links files from its cache only within one file system, and the Action's HOME is a mount.
ENV AGENTCI_CONTAINER=1 UV_CACHE_DIR=/tmp/uv-cache
CMD ["agentci", "--help"]
