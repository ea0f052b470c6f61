"""What `cachemeter web` serves."""

from cachemeter import wsgi  # loads Django, which the gateway needs
from cachemeter.web.gateway import Gateway

application = Gateway(wsgi.application)
