# Orthanc, already routing to the node. Every port is published on this machine's loopback alone.
#   PASSWORD='twelve characters or more' docker compose up --build
name: angionode

services:
  angionode:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command: [serve, --config, /etc/angionode.toml]
    environment:
      ANGIONODE_HTTP_PASSWORD: ${PASSWORD:?set PASSWORD, for the status page and for Orthanc}
    volumes:
      - ./angionode.toml:/etc/angionode.toml:ro
      - spool:/var/lib/angionode
    ports:
      - 127.0.0.1:8080:8080
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  orthanc:
    image: orthancteam/orthanc
    environment:
      ORTHANC__REGISTERED_USERS: '{"angionode": "${PASSWORD}"}'
      DICOM_WEB_PLUGIN_ENABLED: "true"
    volumes:
      - ./orthanc.json:/etc/orthanc/routing.json:ro
      - ./route.lua:/etc/orthanc/route.lua:ro
      - archive:/var/lib/orthanc/db
    ports:
      - 127.0.0.1:4242:4242
      - 127.0.0.1:8042:8042
    depends_on:
      angionode:
        condition: service_healthy
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        - subnet: 172.29.71.0/24

volumes:
  spool:
  archive:
