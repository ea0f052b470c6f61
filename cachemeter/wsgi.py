from django.core.wsgi import get_wsgi_application

from cachemeter.startup import load_django

load_django()
application = get_wsgi_application()
